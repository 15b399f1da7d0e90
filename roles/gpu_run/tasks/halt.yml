---
- name: Go on to the report
  ansible.builtin.debug:
    msg: No further node will be changed.
