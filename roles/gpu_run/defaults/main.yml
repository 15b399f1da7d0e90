---
# One SSH command for a module, also for users who do not have our ansible.cfg. An inventory can override it.
ansible_pipelining: true  # noqa: var-naming[no-role-prefix]
