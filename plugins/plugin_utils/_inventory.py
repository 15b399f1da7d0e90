"""What the inventory plugins share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, ClassVar

from ansible import context
from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable
from ansible.release import __version__ as ansible_version

from ..module_utils._types import Json
from ..module_utils._versions import version_key
from ._errors import CollectionError
from ._run.base import plain

GPU_NODES = "gpu_nodes"
POD_CONNECTION = "gpuready.k8s.node_pod"


def group_name(prefix: str, name: str) -> str:
    return f"{prefix}_{re.sub(r'[^A-Za-z0-9_]', '_', name)}"


def _as_data(value: Any) -> Any:
    """Mark the value as no template. Before 2.19, Ansible would run a template that somebody has put in a label."""
    if version_key(ansible_version) >= (2, 19):
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


class Inventory(BaseInventoryPlugin, Constructable, Cacheable):
    # A source's name ends in this, and then .yml or .yaml.
    SUFFIX: ClassVar[str]

    def hosts(self) -> list[Json]:
        """Each has a `name`, `groups` and `variables`. They may be cached, so they hold no secret."""
        raise NotImplementedError

    @property
    def check_mode(self) -> bool:
        return bool(context.CLIARGS.get("check"))

    def option(self, name: str) -> Any:
        return plain(self.get_option(name))

    def path_option(self, name: str) -> str | None:
        """A relative path starts at the source."""
        value = self.option(name)
        return str(self._folder / Path(value).expanduser()) if value else None

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith((f"{self.SUFFIX}.yml", f"{self.SUFFIX}.yaml"))

    def _cached_hosts(self, path: str, may_be_old: bool) -> list[Json]:
        if not self.get_option("cache"):
            return self.hosts()
        key = self.get_cache_key(path)
        hosts: list[Json] | None = self._cache.get(key) if may_be_old else None
        if hosts is None:
            hosts = self.hosts()
            # Those of a check may name a kubeconfig that ends with it.
            if not self.check_mode:
                self._cache[key] = hosts
        return hosts

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        self._folder = Path(str(path)).absolute().parent
        try:
            hosts = self._cached_hosts(path, cache)
        except CollectionError as error:
            raise AnsibleParserError(str(error)) from None
        strict = self.get_option("strict")
        inventory.add_group(GPU_NODES)
        for host in hosts:
            name, variables = host["name"], _as_data(host["variables"])
            inventory.add_host(name)
            for group in host["groups"]:
                inventory.add_child(inventory.add_group(group), name)
            for key, value in variables.items():
                inventory.set_variable(name, str(key), value)
            self._set_composite_vars(self.get_option("compose"), variables, name, strict)
            self._add_host_to_composed_groups(self.get_option("groups"), {}, name, strict)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, name, strict)
