---
galaxy_info:
  author: gpuready.k8s maintainers
  description: Configure the container runtime and the toolkit, so that a pod gets only its own GPUs
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
