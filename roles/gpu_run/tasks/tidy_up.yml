---
- name: Clean up unused downloads, resume automatic updates and unlock the host
  gpuready.k8s.run_steps:
    phase: finish
    tidy_up: true

- name: Remove a temporary Python
  gpuready.k8s.host_python:
    state: returned
