---
- name: Fetch
  ansible.builtin.import_tasks: fetch.yml

- name: Plan the batch again
  gpuready.k8s.plan_run:
    again: true
    batch: true
  register: __gpu_run_plan
