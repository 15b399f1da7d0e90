---
# Removes what site.yml has added: from the nodes, batch by batch, and then from the cluster (docs/rollout.md).
# The plays get their hosts and are rescued as in site.yml.

- name: Observe and plan
  hosts: "{{ gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, rolespec_validate: false}
      vars:
        __gpu_run_goal: uninstall

# It matters only if the play above has had no host or no task.
- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: uninstall

- name: Stage, while the nodes still serve
  hosts: "{{ hostvars.localhost.__gpu_run_work.stage | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: stage, rolespec_validate: false}

- name: Remove, batch by batch
  hosts: "{{ hostvars.localhost.__gpu_run_work.activate | default('!all') }}"
  serial: "{{ hostvars.localhost.__gpu_run_work.batch_sizes | default(1) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Activate
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: activate, rolespec_validate: false}

- name: Clear the cluster
  hosts: "{{ hostvars.localhost.__gpu_run_work.cluster | default('!all') }}"
  gather_facts: false
  tasks:
    - name: Cluster
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: cluster, rolespec_validate: false}

- name: Tidy up and report
  hosts: "{{ hostvars.localhost.__gpu_run_work.finish | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: finish, rolespec_validate: false}
