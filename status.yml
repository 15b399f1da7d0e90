---
- name: Show the fleet at a glance
  ansible.builtin.import_playbook: gpuready.k8s.status
