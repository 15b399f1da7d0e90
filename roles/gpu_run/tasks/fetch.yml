---
- name: Fetch
  block:
    - name: Fetch the newest OS
      gpuready.k8s.run_steps:
        phase: fetch
    - name: Read the host with it
      gpuready.k8s.observe_host:
        again: true
  rescue:
    - name: Halt
      ansible.builtin.import_tasks: halt.yml

- name: Plan the run again  # noqa: run-once[task]
  gpuready.k8s.plan_run:
    again: true
  register: __gpu_run_plan
  run_once: true
