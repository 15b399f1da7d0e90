---
# Flatcar with a T4, by its official system extension. Its own nvidia.service has loaded a driver before.
ansible:
  env:
    LAB_NODES: flatcar

scenario:
  test_sequence:
    - create
    - prepare
    - check
    - side_effect ../shared/untouched.yml
    - converge
    - idempotence
    - side_effect
    - verify
    - side_effect ../shared/uninstall.yml
    - destroy
