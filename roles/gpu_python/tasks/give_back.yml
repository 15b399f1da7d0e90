---
- name: Remove a temporary Python
  gpuready.k8s.host_python:
    state: returned
