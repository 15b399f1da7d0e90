---
# From the name of a Cluster API cluster with auto-healing to a GPU pod, through the pod connection, on a guest.
# The inventory is only for looking from outside. magnum.yml finds the node itself.
ansible:
  env:
    LAB_NODES: vm-capi
  playbooks:
    converge: converge.yml
