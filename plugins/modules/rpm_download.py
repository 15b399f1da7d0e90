#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: rpm_download
short_description: Download RPM files and check their signatures (internal)
version_added: 0.1.0
author: gpuready.k8s maintainers (@gpuready)
description:
  - A file appears under its name only once it is whole and has passed the check.
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: full
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  urls:
    description: The files.
    type: list
    elements: str
    required: true
  directory:
    description: Where they go.
    type: path
    required: true
  key:
    description: The file of the public key that must have signed them. Without it, only their digests are checked.
    type: path
  proxy:
    description: The URL of an HTTP proxy.
    type: str
"""

EXAMPLES = r"""
- name: Fetch kernel headers
  gpuready.k8s.rpm_download:
    urls: [https://mirror.example.org/kernel-devel-6.5.11-300.fc39.x86_64.rpm]
    directory: /var/lib/gpuready/downloads
    key: /etc/pki/rpm-gpg/RPM-GPG-KEY-fedora-39-primary
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import execute
from ..module_utils._rpm_download import ensure


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "urls": {"type": "list", "elements": "str", "required": True},
            "directory": {"type": "path", "required": True},
            "key": {"type": "path", "no_log": False},
            "proxy": {"type": "str"},
        },
        supports_check_mode=True,
    )
    execute(module, lambda: ensure(**module.params, check_mode=module.check_mode))


if __name__ == "__main__":
    main()
