---
galaxy_info:
  author: gpuready.k8s maintainers
  description: The phases of a run
  license: Apache-2.0
  min_ansible_version: "2.16"
dependencies: []
