---
- name: Fetch
  ansible.builtin.import_tasks: fetch.yml

- name: Plan the run again  # noqa: run-once[task]
  gpuready.k8s.plan_run:
    again: true
  register: __gpu_run_plan
  run_once: true

- name: Share the work out
  ansible.builtin.import_tasks: assign.yml
