---
galaxy_info:
  author: gpuready.k8s maintainers
  description: Install the NVIDIA Container Toolkit
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
