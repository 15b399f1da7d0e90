"""The controller's part of the method prebuilt, called without a playbook."""

from ansible_collections.gpuready.k8s.plugins.module_utils._versions import OWN_DRIVER
from ansible_collections.gpuready.k8s.plugins.plugin_utils._model.supply import Build, PackageFile
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import load
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.cache import Cache
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.supplier import Supplier
from real.run_file import DRIVER, NAME, run_file


def package(cache, builder, kernel, flavor, **variables):
    """An RPM as for CoreOS, with the modules that a Debian 12 node gets."""
    variables |= {"gpu_driver_method": "prebuilt", "gpu_driver_run": str(run_file())}
    settings, problems = load(variables, variables.get)
    assert not problems
    build = Build("debian12", kernel, "x86_64", DRIVER, flavor, NAME)
    package_file = PackageFile(OWN_DRIVER, DRIVER, flavor, "x86_64", "rpm", build, is_tied_to_kernel=True)
    return Supplier(settings, Cache(cache), builder, print).file(package_file)
