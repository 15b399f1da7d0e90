---
- name: Fetch the newest OS
  gpuready.k8s.run_steps:
    phase: fetch

- name: Read the node with it
  gpuready.k8s.observe_host:
    again: true
