---
- name: Drain and change the node
  gpuready.k8s.run_steps:
    phase: activate
