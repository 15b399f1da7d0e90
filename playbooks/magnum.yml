---
# From a Magnum cluster's name to working GPUs (docs/magnum.md). "!all" is no host.

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: magnum
    __gpu_needs_no_nodes: true

- name: Find the cluster's nodes
  # With --limit, this play would have no host, and the run would pass without having done anything.
  hosts: >-
    {{ undef(hint='--limit cannot be used here. Set gpu_magnum_node_groups, or use the inventory plugin.')
       if ansible_limit is defined else 'localhost' }}
  gather_facts: false
  tasks:
    - name: Wait for Magnum, and get a kubeconfig
      gpuready.k8s.magnum_hosts:
      register: __gpu_magnum_found

    - name: Add the workers to gpu_nodes
      ansible.builtin.add_host:
        name: "{{ item.name }}"
        groups: "{{ item.groups }}"
        ansible_connection: "{{ item.variables.ansible_connection | default(omit) }}"
        ansible_host: "{{ item.variables.ansible_host | default(omit) }}"
        ansible_user: "{{ item.variables.ansible_user | default(omit) }}"
        ansible_ssh_common_args: "{{ item.variables.ansible_ssh_common_args | default(omit) }}"
        gpu_ignore_healers: "{{ item.variables.gpu_ignore_healers | default(omit) }}"
        gpu_kubeconfig: "{{ item.variables.gpu_kubeconfig | default(omit) }}"
        magnum_flavor: "{{ item.variables.magnum_flavor }}"
        magnum_node_group: "{{ item.variables.magnum_node_group }}"
      loop: "{{ __gpu_magnum_found.hosts }}"
      loop_control:
        label: "{{ item.name }}"
      changed_when: false

- name: Make their GPUs work, unless the cluster's own GPU Operator does
  ansible.builtin.import_playbook: site.yml
  when: groups.gpu_nodes | default([]) | length > 0

- name: Check the outcome
  hosts: "{{ 'localhost' if groups.gpu_nodes | default([]) else '!all' }}"
  gather_facts: false
  tasks:
    - name: Require that a GPU was found, and that no node has been added since
      gpuready.k8s.magnum_verdict:
        uuid: "{{ __gpu_magnum_found.uuid }}"
        sizes: "{{ __gpu_magnum_found.sizes }}"
