---
- name: Read the logs, judge and report  # noqa: run-once[task]
  gpuready.k8s.judge_hosts:
    offline: true
  register: __gpu_doctor_run
  run_once: true

- name: Fail if they show a fault  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ __gpu_doctor_run.failures.values() | unique | join(', ') }}: see the report above"
  when: __gpu_doctor_run.failures | length > 0
  run_once: true
