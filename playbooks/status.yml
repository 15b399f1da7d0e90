---
# observe -> plan -> report, without a lock and without changing anything (docs/status.md). "!all" is no host.
- name: Read the fleet
  hosts: "{{ gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Status
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: status, rolespec_validate: false}

# It matters only if the play above has had no host or no task.
- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: status

- name: Fail the nodes that have a concern in gpu_status_fail_on
  hosts: "{{ hostvars.localhost.__gpu_run_work.fail | default('!all') }}"
  gather_facts: false
  tasks:
    - name: Fail
      ansible.builtin.fail:
        msg: "{{ __gpu_run_plan.failures[inventory_hostname] }}: see the report above"
      when: inventory_hostname in __gpu_run_plan.failures
