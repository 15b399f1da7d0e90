from ansible_collections.gpuready.k8s.plugins.module_utils._runtime import apply
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.files import read
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.mask import Masked
from ansible_collections.gpuready.k8s.plugins.module_utils._runtime.runtimes import RUNTIMES
from ansible_collections.gpuready.k8s.plugins.plugin_utils._runtime.providers import PROVIDERS

MAIN_FILES = {
    "containerd": "/etc/containerd/config.toml",
    "crio": "/etc/crio/crio.conf",
    "docker": "/etc/docker/daemon.json",
}


def edit_on_node(plan, runtime, config, release, restart=False):
    """The module's two calls, on this machine's files and programs. `plan` gives the edit for what the first sees."""
    params = {"runtime": runtime, "path": str(config), "runtime_version": release, "restart": restart, "timeout": 20}
    seen = apply.configure({**params, "edit": None}, False)["observed"]
    edit = plan(seen)
    change = {"based_on": seen["files"], "files": edit.files, "restart_needed": edit.restart_needed, "programs": []}
    return apply.configure({**params, "edit": change}, False)


class Tree:
    """A node's files in a folder, with the edits carried out as the node would. `facts` overrule what is observed."""

    def __init__(self, root, runtime):
        self.root, self.runtime, self.facts = root, runtime, {}
        self.defines_handler = False
        self.MAIN = self.path = MAIN_FILES[runtime]
        self.LAUNCHER = f"{self.MAIN.rpartition('/')[0]}/gpuready-nvidia-container-runtime"

    def file(self, path=None):
        return self.root / (path or self.MAIN).lstrip("/")

    def write(self, text, path=None):
        self.file(path).parent.mkdir(parents=True, exist_ok=True)
        self.file(path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, path=None):
        return self.file(path).read_bytes().decode() if self.file(path).exists() else None

    def snapshot(self):
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def start(self, command, unit):
        """A daemon, as /proc shows it."""
        argv = command.split()
        self.write(argv[0].rpartition("/")[2], "/proc/40/comm")
        self.write("\0".join(argv) + "\0", "/proc/40/cmdline")
        self.write(f"0::/system.slice/{unit}.service\n", "/proc/40/cgroup")
        self.file("/proc/40/exe").symlink_to(argv[0])
        self.path = None

    def observe(self, version, mask=True):
        return {**RUNTIMES[self.runtime].observe(str(self.root), self.path, mask, version), **self.facts}

    def plan(self, version, state="present", mask=True, always=False, **facts):
        return PROVIDERS[self.runtime]({**self.observe(version, mask), **facts}, state, always, self.defines_handler)

    def apply(self, version, state="present", always=False):
        edit, observed = self.plan(version, state, always=always), self.observe(version)
        assert edit.files.keys() == self.plan(version, state, mask=False, always=always).files.keys()
        assert edit.files.keys() <= observed["files"].keys()
        masked = Masked(read(str(self.root), *observed["files"]))
        for path, text in edit.files.items():
            if text is None:
                self.file(path).unlink()
            else:
                self.write(masked.restore(text), path)
                self.file(path).chmod(0o755)
        assert not self.plan(version, state, always=always).changed
        return edit
