---
- name: Read the node
  gpuready.k8s.examine_host:

- name: Read the cluster, judge and report  # noqa: run-once[task]
  gpuready.k8s.judge_hosts:
  register: __gpu_doctor_run
  run_once: true

- name: Call for the last play, if a node is not well  # noqa: run-once[task]
  ansible.builtin.set_fact:
    __gpu_doctor_failures: "{{ __gpu_doctor_run.failures }}"
  delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
  delegate_facts: true
  run_once: true
