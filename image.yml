---
- name: Put the driver and the toolkit in a machine image
  ansible.builtin.import_playbook: gpuready.k8s.image
