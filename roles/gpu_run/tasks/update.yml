---
- name: Fetch and plan again
  ansible.builtin.import_tasks: fetch.yml

- name: Share the work out
  ansible.builtin.import_tasks: assign.yml
