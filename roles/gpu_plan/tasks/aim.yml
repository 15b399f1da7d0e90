---
# Play keywords can read hostvars, and localhost is there whatever --limit says. An inventory may call it 127.0.0.1.
- name: Aim the next plays at the nodes that have work  # noqa: run-once[task]
  ansible.builtin.set_fact:
    __gpu_plan_work: "{{ __gpu_plan_run.work }}"
  delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
  delegate_facts: true
  run_once: true
