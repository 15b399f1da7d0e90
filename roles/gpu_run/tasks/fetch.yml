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
