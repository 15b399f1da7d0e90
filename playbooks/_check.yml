---
# Ansible passes a run that selects no host or no task. This play has hosts only if the run may be such a one.
# "!all" is no host, without Ansible's warning about an empty group.

- name: Check the command
  hosts: >-
    {{ '!all' if 'all' in ansible_run_tags and ansible_limit is undefined
                 and (groups[__gpu_hosts | string] | default([]) or __gpu_needs_no_nodes | default(false))
       else 'all:localhost' }}
  vars:
    __gpu_hosts: "{{ gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  strategy: linear
  any_errors_fatal: true
  tasks:
    - name: Require something to work on  # noqa: run-once[task]
      gpuready.k8s.check_command:
        needs_nodes: "{{ not __gpu_needs_no_nodes | default(false) }}"
        pattern: "{{ __gpu_hosts }}"
        nodes: "{{ [] if __gpu_needs_no_nodes | default(false) else query('inventory_hostnames', __gpu_hosts) }}"
        playbook: "{{ __gpu_playbook }}"
        advice: "{{ __gpu_without_nodes | default('') }}"
      run_once: true
      tags: always
