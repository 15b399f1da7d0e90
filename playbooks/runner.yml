---
# Changes nothing in any cluster: `kubectl apply` does that (docs/runner.md).

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: runner
    __gpu_needs_no_nodes: true

- name: Render the in-cluster runner
  hosts: "{{ undef(hint='--limit cannot be used here.') if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Write its manifest
      gpuready.k8s.runner_manifest:
