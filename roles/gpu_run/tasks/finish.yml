---
- name: Tidy up and report
  ansible.builtin.import_tasks: tidy_up.yml

- name: Fail the nodes that failed or were blocked
  gpuready.k8s.host_result:
