---
# observe -> plan -> stage -> cluster -> activate -> prove -> report (docs/architecture.md)
#
# Within a phase, steps are taken in the plan's order.
# The planner names each later play's hosts, and "!all" is no host. If none has any, the planner reports itself.
# A failure is rescued and stops further nodes from starting, so that only the last task fails, after the report.

- name: Check the command
  ansible.builtin.import_playbook: _check.yml

- name: Observe and plan
  hosts: gpu_nodes
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_plan
        rolespec_validate: false

- name: Fetch OS updates, and plan for their kernels
  hosts: "{{ hostvars.localhost.__gpu_plan_work.fetch | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Fetch
      block:
        - name: Fetch the update
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_driver
            tasks_from: fetch
            rolespec_validate: false
      rescue: &halt
        - name: Go on to the report
          ansible.builtin.debug:
            msg: No further node will be changed.
    - name: Plan again
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_plan
        tasks_from: again
        rolespec_validate: false

- name: Stage, while the nodes still serve
  hosts: "{{ hostvars.localhost.__gpu_plan_work.stage | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      block:
        - name: Stage the change
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_driver
            tasks_from: stage
            rolespec_validate: false
      rescue: *halt

- name: Deploy the cluster's components
  hosts: "{{ hostvars.localhost.__gpu_plan_work.cluster | default('!all') }}"
  gather_facts: false
  tasks:
    - name: Deploy
      block:
        - name: Apply the manifests
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_cluster
            rolespec_validate: false
      rescue: *halt

- name: Activate and prove, batch by batch
  hosts: "{{ hostvars.localhost.__gpu_plan_work.activate | default('!all') }}"
  serial: "{{ hostvars.localhost.__gpu_plan_work.batch_sizes | default(1) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Activate and prove
      block:
        - name: Activate
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_driver
            rolespec_validate: false
        - name: Prove
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_validate
            rolespec_validate: false
      rescue:
        - name: Look for the cause
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_doctor
            tasks_from: explain
            rolespec_validate: false
        - name: Roll back
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_validate
            tasks_from: roll_back
            rolespec_validate: false
      always:
        - name: Release
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_cluster
            tasks_from: release
            rolespec_validate: false

- name: Tidy up and report
  hosts: "{{ hostvars.localhost.__gpu_plan_work.finish | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Tidy up
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_driver
        tasks_from: finish
        rolespec_validate: false
    - name: Give the Python back
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_python
        tasks_from: give_back
        rolespec_validate: false
    - name: Report
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_validate
        tasks_from: report
        rolespec_validate: false
