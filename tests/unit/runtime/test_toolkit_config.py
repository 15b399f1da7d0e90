import pytest
import tomlkit
import tomllib

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.document import Document
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.toolkit import edit_toolkit_config

ENVVAR = "accept-nvidia-visible-devices-envvar-when-unprivileged"
MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"


def edit(text, mode="handler", runtime="runc"):
    return edit_toolkit_config(text, mode=mode, low_level_runtime=runtime, ldconfig="/sbin/ldconfig")


@pytest.mark.parametrize("mode", ["handler", "cdi"])
def test_missing_file(mode):
    assert tomllib.loads(edit(None, mode, '/opt/"my" runc')) == {
        ENVVAR: False,
        MOUNTS: mode == "handler",
        "nvidia-container-cli": {"ldconfig": "@/sbin/ldconfig"},
        "nvidia-container-runtime": {"mode": "jit-cdi", "runtimes": ['/opt/"my" runc', "runc", "crun"]},
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["rpm", "ubuntu"])
def test_packaged_configs_keep_comments_and_other_keys(shared_data, name, newline):
    original = (shared_data / f"runtime-configs/nvidia-container-runtime-{name}-2023.toml").read_text()
    result = edit(original.replace("\n", newline))
    expected = {**tomllib.loads(original), ENVVAR: False, MOUNTS: True}
    expected["nvidia-container-cli"]["ldconfig"] = "@/sbin/ldconfig"
    expected["nvidia-container-runtime"].update(mode="jit-cdi", runtimes=["runc", "docker-runc"])
    assert tomllib.loads(result) == expected
    assert {line for line in original.splitlines() if "#" in line} <= set(result.splitlines())
    assert edit(result) == result


def test_file_rewritten_by_the_package_needs_no_edit():
    data = tomllib.loads(edit(None, "cdi"))
    del data[MOUNTS]
    rewritten = f"#{MOUNTS} = false\n" + tomlkit.dumps(data, sort_keys=True)
    assert edit(rewritten, "cdi") == rewritten


def test_volume_mounts_are_switched_off_again_for_cdi():
    assert tomllib.loads(edit(edit(None), "cdi"))[MOUNTS] is False


@pytest.mark.parametrize("text", ["mode = = 1", '[nvidia-container-runtime]\nruntimes = "runc"'])
def test_invalid_file_is_refused(text):
    with pytest.raises(CollectionError, match="/etc/nvidia-container-runtime/config"):
        edit(text)


def test_a_config_past_the_limit_is_refused_before_it_is_parsed():
    line = "# " + "x" * 1021 + "\n"
    assert Document(line * 256, "config.toml").data == {}
    with pytest.raises(CollectionError, match="larger than 256 KiB"):
        Document(line * 256 + "not TOML", "config.toml")
