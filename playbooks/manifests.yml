---
# Writes our cluster objects to a folder, and changes no node and no cluster (docs/gitops.md).

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: manifests

- name: Render the cluster's objects
  hosts: "{{ gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Render
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: manifests, rolespec_validate: false}
