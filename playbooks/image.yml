---
# target -> plan -> install -> report (docs/images.md)
#
# It changes the hosts in gpu_nodes, or with gpu_base_image writes a build folder instead. "!all" is no host.

- name: Check the command
  ansible.builtin.import_playbook: _check.yml
  vars:
    __gpu_playbook: image
    __gpu_needs_no_nodes: "{{ gpu_base_image | default('') is truthy }}"
    __gpu_without_nodes: For a bootable container image, name its base with -e gpu_base_image=NAME.

- name: Write the build folder for a bootable container image
  hosts: >-
    {{ '!all' if not gpu_base_image | default('')
       else undef(hint='--limit cannot be used with gpu_base_image.') if ansible_limit is defined else 'localhost' }}
  gather_facts: false
  tasks:
    - name: Read the base, build the packages and write the folder
      gpuready.k8s.make_build_folder:
      delegate_to: "{{ gpu_driver_builder | default('localhost', true) }}"
      # The controller's own podman needs no root, and its user is the one who builds the image.
      become: "{{ gpu_driver_builder | default('localhost', true) != 'localhost' }}"

- name: Observe and plan
  hosts: "{{ '!all' if gpu_base_image | default('') else gpu_hosts | default('gpu_nodes', true) }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, rolespec_validate: false}
      vars:
        __gpu_run_goal: image

- name: Download and build
  hosts: "{{ hostvars.localhost.__gpu_run_work.stage | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Stage
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: stage, rolespec_validate: false}

- name: Install and seal
  hosts: "{{ hostvars.localhost.__gpu_run_work.activate | default('!all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Install
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: image, rolespec_validate: false}

- name: Tidy up and report
  hosts: "{{ hostvars.localhost.__gpu_run_work.finish | default('!all') }}"
  gather_facts: false
  become: true
  strategy: linear
  tasks:
    - name: Finish
      ansible.builtin.import_role: {name: gpuready.k8s.gpu_run, tasks_from: finish, rolespec_validate: false}
