---
# The public roles in a user's own play, on Fedora CoreOS 39 and RHEL 7.
ansible:
  env:
    LAB_NODES: fcos39 rhel7
  playbooks:
    converge: converge.yml
scenario:
  test_sequence:
    - create
    - prepare
    - check
    - side_effect ../shared/untouched.yml
    - side_effect one-at-a-time.yml
    - converge
    - idempotence
    - side_effect
    - verify
    - side_effect ../shared/uninstall.yml
    - destroy
