---
- name: Read the host
  gpuready.k8s.examine_host:
  become: true

- name: Read the cluster, judge and report
  gpuready.k8s.judge_hosts:
    batch: true

- name: Give the result, and fail a node that is broken or could not be read
  gpuready.k8s.doctor_result:
  register: gpu_doctor_result
