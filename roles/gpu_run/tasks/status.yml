---
- name: Read the node
  gpuready.k8s.glance_at_host:

- name: Read the cluster and report  # noqa: run-once[task]
  gpuready.k8s.report_status:
  register: __gpu_run_plan
  run_once: true

- name: Call for the last play, if a node is not well
  ansible.builtin.import_tasks: assign.yml
