---
# observe -> plan -> stage -> cluster -> activate -> prove -> report (docs/architecture.md)
#
# Within a phase, steps are taken in the plan's order.
# The planner names each later play's hosts, and "!all" is no host. If none has any, the planner reports itself.
# A failure is rescued and stops further nodes from starting, so that only the last task fails, after the report.

- name: Observe and plan
  hosts: "{{ gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, rolespec_validate: false}
      vars:
        __gpu_run_goal: site

# It matters only if the play above has had no host or no task.
- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: site

- name: Fetch OS updates, and plan for their kernels
  hosts: "{{ hostvars.localhost.__gpu_run_work.fetch | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Update
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: update, rolespec_validate: false}

- name: Stage, while the nodes still serve
  hosts: "{{ hostvars.localhost.__gpu_run_work.stage | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: stage, rolespec_validate: false}

- name: Deploy the cluster's components
  hosts: "{{ hostvars.localhost.__gpu_run_work.cluster | default('!all') }}"
  gather_facts: false
  tasks:
    - name: Cluster
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: cluster, rolespec_validate: false}

- name: Activate and prove, batch by batch
  hosts: "{{ hostvars.localhost.__gpu_run_work.activate | default('!all') }}"
  serial: "{{ hostvars.localhost.__gpu_run_work.batch_sizes | default(1) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Activate
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: activate, rolespec_validate: false}

- name: Tidy up and report
  hosts: "{{ hostvars.localhost.__gpu_run_work.finish | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: finish, rolespec_validate: false}
