---
- name: Configure the container runtime and the toolkit, so that a pod gets only its own GPUs
  ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: part, rolespec_validate: false}
  become: true
  # The play's own values would cut a node's proof or its rollback out. They still hold for the result.
  any_errors_fatal: false
  ignore_errors: false
  vars:
    __gpu_run_goal: runtime  # noqa: var-naming[no-role-prefix]

- name: Give the result, and end the play after a failure
  gpuready.k8s.host_result:
  register: gpu_runtime_result
  any_errors_fatal: true
