---
# A Debian 12 build VM without a GPU, whose disk then boots as a node with a T4.
ansible:
  env:
    LAB_NODES: image
  playbooks:
    converge: ../../image.yml
scenario:
  test_sequence:
    - create
    - prepare
    - check
    - side_effect ../shared/untouched.yml
    - converge
    - idempotence
    - side_effect launch.yml
    - verify
    - destroy
