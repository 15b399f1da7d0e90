---
# Removes what site.yml has added: from the nodes, batch by batch, and then from the cluster (docs/rollout.md).
# The plays are aimed and rescued as in site.yml.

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
        tasks_from: uninstall
        rolespec_validate: false

- name: Stage, while the nodes still serve
  hosts: "{{ hostvars.localhost.__gpu_plan_work.stage | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      block:
        - name: Stage a deployment without our layer
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_driver
            tasks_from: stage
            rolespec_validate: false
      rescue: &halt
        - name: Go on to the report
          ansible.builtin.debug:
            msg: No further node will be changed.

- name: Remove, batch by batch
  hosts: "{{ hostvars.localhost.__gpu_plan_work.activate | default('!all') }}"
  serial: "{{ hostvars.localhost.__gpu_plan_work.batch_sizes | default(1) }}"
  gather_facts: false
  become: true
  tasks:
    - name: Remove
      block:
        - name: Drain and remove
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_driver
            rolespec_validate: false
      rescue: *halt
      always:
        - name: Release
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_cluster
            tasks_from: release
            rolespec_validate: false

- name: Clear the cluster
  hosts: "{{ hostvars.localhost.__gpu_plan_work.cluster | default('!all') }}"
  gather_facts: false
  tasks:
    - name: Clear
      block:
        - name: Remove our objects
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_cluster
            rolespec_validate: false
      rescue: *halt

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
