---
- name: Give the node a Python
  gpuready.k8s.host_python:
    kind: python
  notify: Remove the temporary Python
