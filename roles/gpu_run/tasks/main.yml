---
- name: Check the variables and read the host
  gpuready.k8s.observe_host:
    goal: "{{ __gpu_run_goal }}"

- name: Plan the run  # noqa: run-once[task]
  gpuready.k8s.plan_run:
  register: __gpu_run_plan
  run_once: true

- name: Share the work out
  ansible.builtin.import_tasks: assign.yml
