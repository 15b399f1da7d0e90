---
- name: Take each node to a GPU pod
  hosts: gpu_nodes
  gather_facts: false
  serial: 1
  roles:
    - gpuready.k8s.gpu_driver
    - gpuready.k8s.gpu_toolkit
    - gpuready.k8s.gpu_runtime
    - gpuready.k8s.gpu_cluster
    - gpuready.k8s.gpu_validate
