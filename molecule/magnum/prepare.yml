---
- name: Give the lab the add-ons that a real cluster comes with
  hosts: "{{ 'localhost' if lookup('env', 'GPUREADY_USE_LAB') == 'yes' else '!all' }}"
  gather_facts: false
  vars_files: [add-ons.yml]
  tasks:
    - name: Create them
      ansible.builtin.command:
        cmd: kubectl create --filename=-
        stdin: "{{ lookup('template', 'add-ons.yml.j2') }}"
      changed_when: true

    - name: Let them start
      ansible.builtin.import_tasks: tasks/await-add-ons.yml

- name: Note the state of the untouched nodes
  ansible.builtin.import_playbook: ../shared/snapshot.yml
