"""What the attributes in this collection's module documentation mean."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can predict its changes in check mode, without making them.
  diff_mode:
    description: Shows what has changed, or would change, in diff mode.
  idempotent:
    description: Changes nothing when it runs a second time with the same options.
"""
