---
# observe -> judge -> report, without changing anything (docs/doctor.md). "!all" is no host.

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: doctor
    __gpu_needs_no_nodes: "{{ gpu_doctor_logs | default('') is truthy }}"
    __gpu_without_nodes: Or judge logs with -e gpu_doctor_logs=PATH.

- name: Judge logs
  # --limit would leave localhost out, and the run would pass without having read anything.
  hosts: "{{ 'localhost:all' if gpu_doctor_logs | default('') else '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Judge
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_doctor
        tasks_from: logs
        rolespec_validate: false

- name: Examine the nodes
  hosts: "{{ '!all' if gpu_doctor_logs | default('') else gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Examine
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_doctor
        tasks_from: fleet
        rolespec_validate: false

- name: Fail the nodes that are broken or could not be read
  # With the others too, since a play whose hosts all fail ends a playbook that has imported this one.
  hosts: >-
    {{ gpu_hosts | default('gpu_nodes', true)
       if hostvars.localhost.__gpu_doctor_failures | default({}) else '!all' }}
  gather_facts: false
  tasks:
    - name: Fail
      ansible.builtin.fail:
        msg: "{{ __gpu_doctor_run.failures[inventory_hostname] }}: see the report above"
      when: inventory_hostname in __gpu_doctor_run.failures
