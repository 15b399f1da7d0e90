---
- name: Tidy up
  ansible.builtin.import_tasks: tidy_up.yml

- name: Report  # noqa: run-once[task]
  gpuready.k8s.write_report:
  run_once: true

- name: Fail the nodes that failed or were blocked
  gpuready.k8s.host_result:
