---
# Only check mode leaves one behind.
- name: Remove the temporary Python
  gpuready.k8s.host_python:
    state: returned
    kind: python
