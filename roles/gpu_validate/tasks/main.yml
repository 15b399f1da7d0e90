---
- name: Prove that a pod gets a GPU
  gpuready.k8s.run_steps:
    phase: prove
