---
- name: The least that Ansible can do on a node
  hosts: gpu_nodes
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Ping
      ansible.builtin.ping:
