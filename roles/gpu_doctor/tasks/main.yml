---
- name: Read the node
  gpuready.k8s.examine_node:

- name: Read the cluster, judge and report  # noqa: run-once[task]
  gpuready.k8s.judge_nodes:
  register: __gpu_doctor_run
  run_once: true

- name: Aim the last play at the nodes that are not well  # noqa: run-once[task]
  ansible.builtin.set_fact:
    __gpu_doctor_failing: "{{ __gpu_doctor_run.failures | list }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
