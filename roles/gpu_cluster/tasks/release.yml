---
- name: Uncordon the node
  gpuready.k8s.run_steps:
    phase: prove
    tidy_up: true
