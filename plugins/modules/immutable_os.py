#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: immutable_os
short_description: Supply rpm-ostree's deployments and Flatcar's system extensions (internal)
author: gpuready.k8s maintainers (@gpuready)
description:
  - The collection's roles call this module. It is not a public interface, and can change in any release.
extends_documentation_fragment: [gpuready.k8s._attributes]
attributes:
  check_mode:
    support: none
  diff_mode:
    support: none
  idempotent:
    support: full
options:
  action:
    description: What to do.
    type: str
    required: true
    choices:
      update: Stage the newest release of the OS, if there is a newer one. It is locked, and Zincati stays stopped.
      download: Download RPM files. One appears under its name only once it is whole and has passed its check.
      write: Write an RPM that holds one text file, since a layered package's scriptlets see only other packages' files.
      download-extension: Download one of Flatcar's official system extensions, and check its signature.
      unpack-toolkit: Make a system extension from the toolkit's Debian packages.
      merge: Merge the system extensions in C(/etc/extensions) now.
      copy-containerd-config: Have Flatcar's containerd read a copy of its config that can be edited.
  without:
    description: With V(update), layered packages to leave out, since they may not resolve for the new kernel.
    type: list
    elements: str
    default: []
  pending:
    description: With V(update), what to do with someone else's pending deployment, as in M(gpuready.k8s.rpm_ostree).
    type: str
    choices: [fail, keep, discard]
    default: fail
  stream:
    description:
      - With V(update), the host's Fedora CoreOS stream, as C(name), C(image), C(bridge), C(graph) and C(proxy).
      - With it, a host moves from the OSTree remote to the image, and goes no further than its signing keys reach.
    type: dict
  timeout:
    description: With V(update) and V(download-extension), seconds that the work may take.
    type: int
    default: 3600
  urls:
    description: With V(download), the files.
    type: list
    elements: str
  url:
    description: With V(download-extension), the signed payload.
    type: str
  files:
    description: With V(unpack-toolkit), the packages.
    type: list
    elements: path
  directory:
    description: With V(download), where they go.
    type: path
  key:
    description: With V(download), the public key that must have signed them. Without it, only digests are checked.
    type: path
  proxy:
    description: With V(download) and V(download-extension), the URL of an HTTP proxy.
    type: str
  dest:
    description: With V(write), V(download-extension) and V(unpack-toolkit), where the result goes.
    type: path
  name:
    description: With V(write), the package's name.
    type: str
  summary:
    description: With V(write), what it is for.
    type: str
  path:
    description: With V(write), where it installs its file. With V(copy-containerd-config), the present config.
    type: str
  content:
    description: With V(write), the text of that file.
    type: str
  check:
    description: With V(write), a shell script that runs after all others of a transaction. rpm-ostree fails if it does.
    type: str
"""

EXAMPLES = r"""
- name: Fetch kernel headers
  gpuready.k8s.immutable_os:
    action: download
    urls: [https://mirror.example.org/kernel-devel-6.5.11-300.fc39.x86_64.rpm]
    directory: /var/lib/gpuready/downloads
    key: /etc/pki/rpm-gpg/RPM-GPG-KEY-fedora-39-primary
"""

RETURN = r"""
#
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _rpm_download, _rpm_writer
from ..module_utils._flatcar import containerd_copy, downloads, merging
from ..module_utils._module import execute
from ..module_utils._ostree.layer import Layer, Request
from ..module_utils._ostree.stream import Stream

_OF_PACKAGE = ("dest", "name", "summary", "path", "content")


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "action": {
                "type": "str",
                "required": True,
                "choices": [
                    "update",
                    "download",
                    "write",
                    "download-extension",
                    "unpack-toolkit",
                    "merge",
                    "copy-containerd-config",
                ],
            },
            "without": {"type": "list", "elements": "str", "default": []},
            "pending": {"type": "str", "choices": ["fail", "keep", "discard"], "default": "fail"},
            "stream": {"type": "dict"},
            "timeout": {"type": "int", "default": 3600},
            "urls": {"type": "list", "elements": "str"},
            "files": {"type": "list", "elements": "path"},
            "key": {"type": "path", "no_log": False},
            **{name: {"type": "path"} for name in ("directory", "dest")},
            **{name: {"type": "str"} for name in ("url", "proxy", "name", "summary", "path", "content", "check")},
        },
        required_if=[
            ("action", "download", ["urls", "directory"]),
            ("action", "write", _OF_PACKAGE),
            ("action", "download-extension", ["url", "dest"]),
            ("action", "unpack-toolkit", ["files", "dest"]),
            ("action", "copy-containerd-config", ["path"]),
        ],
        supports_check_mode=False,
    )
    given = module.params
    request = Request(replaces=given["without"], pending=given["pending"], timeout=given["timeout"])
    actions = {
        "update": lambda: Layer(request, check_mode=False).update_base(given["stream"] and Stream(**given["stream"])),
        "download": lambda: _rpm_download.ensure(given["urls"], given["directory"], given["key"], given["proxy"]),
        "write": lambda: _rpm_writer.ensure(**{key: given[key] for key in (*_OF_PACKAGE, "check")}),
        "download-extension": lambda: downloads.download(given["url"], given["dest"], given["proxy"], given["timeout"]),
        "unpack-toolkit": lambda: downloads.unpack_toolkit(given["files"], given["dest"]),
        "merge": merging.merge,
        "copy-containerd-config": lambda: containerd_copy.ensure(given["path"]),
    }
    execute(module, actions[given["action"]])


if __name__ == "__main__":
    main()
