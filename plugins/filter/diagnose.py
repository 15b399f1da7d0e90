# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
name: diagnose
short_description: Name the causes of GPU failures in log text
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - Gives the findings for a log, the likeliest cause first. A message that has several causes gives one for each.
  - The text may be as people paste it, with colour codes, JSON escapes, terminal boxes or wrapped lines.
  - Errors that a later boot, or a later success in the same log, has overtaken do not count.
  - An empty list means that the text has no known message, and not that the node is healthy.
  - Fails on more than 512 MiB.
options:
  _input:
    description: The log's text, or its lines.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Read the kernel log
  ansible.builtin.command: dmesg
  register: kernel_log
  changed_when: false

- name: Show what is wrong
  ansible.builtin.debug:
    msg: "{{ kernel_log.stdout | gpuready.k8s.diagnose }}"
"""

RETURN = r"""
_value:
  description:
    - For each finding its C(id), its C(severity) (V(error), V(warning) or V(info)), the C(evidence) from the text
      without credentials, the C(cause) and a C(fix).
  type: list
  elements: dict
"""

from collections.abc import Callable, Sequence
from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils._doctor.case import Case
from ..plugin_utils._doctor.judge import findings
from ..plugin_utils._doctor.logs.reading import scan_text
from ..plugin_utils._errors import CollectionError


def diagnose(log: Any) -> list[dict[str, str]]:
    if isinstance(log, Sequence) and not isinstance(log, str | bytes) and all(isinstance(line, str) for line in log):
        log = "\n".join(log)
    if not isinstance(log, str | bytes):
        str(log)  # An undefined variable raises Ansible's own error here.
        raise AnsibleFilterError(f"diagnose takes a log's text or a list of its lines, not a {type(log).__name__}.")
    try:
        found = findings(Case("text", hits=scan_text(log, "text")))
    except CollectionError as error:
        raise AnsibleFilterError(str(error)) from None
    return [
        {"id": each.id, "severity": each.severity, "evidence": each.evidence, "cause": each.statement, "fix": each.fix}
        for each in found
    ]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"diagnose": diagnose}
