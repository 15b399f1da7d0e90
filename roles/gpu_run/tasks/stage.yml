---
# A task has one connection. Each takes the plan's next steps, for as long as they need its own.
- name: Stage
  block:
    - name: Download and build what a serving node cannot notice
      gpuready.k8s.run_steps:
        phase: stage
    - name: Compile on the builder
      gpuready.k8s.run_steps:
        phase: stage
        on_builder: true
      delegate_to: "{{ gpu_driver_builder | default(inventory_hostname, true) }}"
    - name: Go on with what the builder has made
      gpuready.k8s.run_steps:
        phase: stage
  rescue:
    - name: Halt
      ansible.builtin.import_tasks: halt.yml
