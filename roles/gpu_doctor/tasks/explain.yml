---
- name: Ask the doctor
  gpuready.k8s.examine_host:
    after_failure: true
