---
- name: Check the variables and read the node
  gpuready.k8s.observe_host:

- name: Plan the run  # noqa: run-once[task]
  gpuready.k8s.plan_run:
  register: __gpu_plan_run
  run_once: true

- name: Aim the next plays
  ansible.builtin.import_tasks: aim.yml
