---
# Gathers all that site.yml would download, for the inventory's nodes or for saved facts (docs/air-gap.md).
# It changes no node. "!all" is no host.

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: bundle
    __gpu_needs_no_nodes: "{{ gpu_bundle_facts | default('') is truthy }}"
    __gpu_without_nodes: Or give their saved facts with -e gpu_bundle_facts=FILE.

- name: Read the nodes
  hosts: "{{ '!all' if gpu_bundle_facts | default('') else gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Read the node
      gpuready.k8s.make_bundle:
        phase: observe

- name: Make the bundle
  hosts: >-
    {{ gpu_hosts | default('gpu_nodes', true)
       if not gpu_bundle_facts | default('')
       else undef(hint='--limit cannot be used with gpu_bundle_facts.') if ansible_limit is defined else 'localhost' }}
  gather_facts: false
  become: true
  strategy: linear
  any_errors_fatal: true
  tasks:
    - name: Plan  # noqa: run-once[task]
      gpuready.k8s.make_bundle:
        phase: plan
      run_once: true
    - name: Download, build and copy
      gpuready.k8s.make_bundle:
        phase: fill
      delegate_to: "{{ gpu_driver_builder | default(inventory_hostname, true) }}"
    - name: Report  # noqa: run-once[task]
      gpuready.k8s.make_bundle:
        phase: report
      run_once: true
