---
# Ansible passes a run that selects no host or no task. This play has hosts only if the run may be such a one.
# "!all" is no host, without Ansible's warning about an empty group.

- name: Check the command
  hosts: >-
    {{ '!all' if 'all' in ansible_run_tags and ansible_limit is undefined
                 and (groups.gpu_nodes | default([]) or __gpu_needs_no_nodes | default(false))
       else 'all:localhost' }}
  gather_facts: false
  strategy: linear
  any_errors_fatal: true
  tasks:
    - name: Require something to work on  # noqa: run-once[task]
      gpuready.k8s.check_command:
        needs_nodes: "{{ not __gpu_needs_no_nodes | default(false) }}"
        playbook: "{{ __gpu_playbook }}"
        advice: "{{ __gpu_without_nodes | default('') }}"
      run_once: true
      tags: always
