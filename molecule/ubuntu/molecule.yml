---
# Ubuntu 24.04 with a T4, by apt from restricted.
ansible:
  env:
    LAB_NODES: ubuntu
