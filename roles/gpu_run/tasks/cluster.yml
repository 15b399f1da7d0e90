---
- name: Cluster
  block:
    - name: Change the cluster's objects
      gpuready.k8s.run_steps:
        phase: cluster
  rescue:
    - name: Halt
      ansible.builtin.import_tasks: halt.yml
