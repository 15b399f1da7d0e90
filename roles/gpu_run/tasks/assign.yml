---
# Play keywords can read hostvars, and localhost is there whatever --limit says. An inventory may call it 127.0.0.1.
- name: Give the next plays their hosts  # noqa: run-once[task]
  ansible.builtin.set_fact:
    __gpu_run_work: "{{ __gpu_run_plan.work }}"
  delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
  delegate_facts: true
  run_once: true
