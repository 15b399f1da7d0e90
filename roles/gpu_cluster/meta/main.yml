---
galaxy_info:
  author: gpuready.k8s maintainers
  description: Deploy the device plugin or the GPU Operator, and label the node for it
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
