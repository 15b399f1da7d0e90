---
# From a Magnum cluster's name to a GPU pod: Fedora CoreOS 38 as the Heat driver leaves it, behind a jump host.
# The inventory is only for looking from outside. magnum.yml finds the node itself.
ansible:
  env:
    LAB_NODES: heat1
  playbooks:
    prepare: prepare.yml
    converge: converge.yml
    verify: verify.yml
