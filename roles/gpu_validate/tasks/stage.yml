---
- name: Pull the proof's images
  gpuready.k8s.run_steps:
    phase: stage
    part: images
