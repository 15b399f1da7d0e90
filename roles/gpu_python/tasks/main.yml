---
- name: Give the node a Python
  gpuready.k8s.host_python:
  notify: Remove the temporary Python
