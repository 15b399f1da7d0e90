"""Running ansible-playbook against the lab as a user would, and looking at what it did."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab.nodes import NODES

ROOT = Path(__file__).resolve().parents[1]
NEWEST, OLDEST = ROOT / "build/venv/bin", ROOT / "build/venv-2.16/bin"
SAMPLE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1-ubuntu20.04"
BUSYBOX = "docker.io/library/busybox:1.36"
FAILING = {"failed", "blocked", "broken", "unreadable"}
# So that a test that fails does so soon.
DEADLINES = {"gpu_proof_timeout": 100, "gpu_reboot_timeout": 100, "gpu_drain_timeout": 100}


@dataclass
class Run:
    status: int
    output: str
    report: dict

    def __repr__(self):
        return self.output[-6000:]

    @property
    def nodes(self):
        return {node["host"]: node for node in self.report["nodes"]}

    @property
    def results(self):
        return {host: node["result"] for host, node in self.nodes.items()}

    @property
    def changed(self):
        return sum(map(int, re.findall(r" changed=(\d+) ", self.output)))

    def steps(self, host):
        return [step["id"] for step in self.nodes[host]["steps"]]

    def expect(self, **results):
        assert self.report, self.output[-6000:]
        assert self.results == results, self.output[-6000:]
        has_failed = any(node["result"] in FAILING or node.get("failure") for node in self.nodes.values())
        assert (self.status != 0) == has_failed, self.output[-6000:]
        return self


class Site:
    """A user's folder: no ansible.cfg, no kubeconfig in the home folder, and nothing inherited from the environment."""

    echoes = True
    timeout = 900

    def __init__(self, lab, folder, ansible=NEWEST, playbook=ROOT / "site.yml"):
        self.lab, self.folder, self.ansible, self.playbook = lab, folder, ansible, playbook
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C.UTF-8"}
        self.environment |= {"ANSIBLE_HOME": str(folder / ".ansible"), "PYTHONUNBUFFERED": "1"}
        self.slowness = lab.slowness if lab else 1

    def start(self, *arguments, playbook=None, **variables):
        (self.folder / "gpu-report/report.json").unlink(missing_ok=True)
        inventory = ["-i", self.lab.layout.inventory] if self.lab else []
        # A shell's background job ignores Ctrl-C, and so would its children.
        argv = ["env", "--default-signal=INT", self.ansible / "ansible-playbook"]
        argv += [*inventory, playbook or self.playbook, *arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            [*argv, "-e", json.dumps({name: time * self.slowness for name, time in DEADLINES.items()} | variables)],
            cwd=self.folder,
            env=self.environment,
            start_new_session=True,
            **streams,
        )

    def finish(self, process):
        output = process.communicate(timeout=self.timeout * self.slowness)[0]
        if self.echoes:  # It is shown if the test fails.
            print(output.partition(": Report] ")[2].partition("\nReport: ")[0] or output[-3000:])
        report = self.folder / "gpu-report/report.json"
        return Run(process.returncode, output, json.loads(report.read_text()) if report.exists() else {})

    def run(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

    def uninstall(self, *arguments, **variables):
        return self.run(*arguments, playbook=ROOT / "uninstall.yml", **variables)

    def doctor(self, *arguments, **variables):
        return self.run(*arguments, playbook=ROOT / "doctor.yml", **variables)

    def galaxy(self, *arguments):
        argv = [self.ansible / "ansible-galaxy", "collection", *arguments]
        subprocess.run(argv, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, check=True)

    def tasks(self, host, *tasks):
        """Run tasks after the role gpu_python, and return each one's result."""
        named = [{**task, "register": f"r{number}", "ignore_errors": True} for number, task in enumerate(tasks)]
        content = f"{{{{ [{', '.join(task['register'] for task in named)}] | to_json }}}}"
        save = {"copy": {"content": content, "dest": str(self.folder / "results.json")}}
        plays = [
            {"hosts": host, "gather_facts": False, "become": True, "roles": ["gpuready.k8s.gpu_python"], "tasks": named}
        ]
        named.append({**save, "delegate_to": "localhost", "become": False})
        (self.folder / "tasks.yml").write_text(json.dumps(plays))
        self.environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")
        run = self.run("--diff", playbook=self.folder / "tasks.yml")
        del self.environment["ANSIBLE_COLLECTIONS_PATH"]
        assert run.status == 0, run.output[-6000:]
        return json.loads((self.folder / "results.json").read_text())


def read_until(process, words):
    """The output up to a line that has these words."""
    lines = []
    for line in process.stdout:
        lines.append(line)
        if words in line:
            return "".join(lines)
    raise AssertionError(f"the run ended without saying {words!r}:\n{''.join(lines)[-6000:]}")


def _descendants(pid):
    found = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True, check=False)
    return [each for child in map(int, found.stdout.split()) for each in (child, *_descendants(child))]


def kill(process):
    """As when the controller loses its power: ansible-playbook, its workers and their ssh, without warning."""
    process.send_signal(signal.SIGSTOP)
    for pid in (*_descendants(process.pid), process.pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.stdout.close()
    process.wait()


def copy_checkout(target):
    listing = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in filter(None, subprocess.check_output(listing, text=True).split("\0")):
        if os.path.lexists(ROOT / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name, follow_symlinks=False)
    return target


def committed_copy(target):
    git = ["git", "-C", copy_checkout(target), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=test"]):
        subprocess.run([*git, *command], check=True)
    return target


def without_guard(lab, folder, path, guard, replacement):
    """A Site whose copy of the collection lacks one piece of source."""
    checkout = copy_checkout(folder / "a clone of any name")
    source = (checkout / path).read_text()
    assert source.count(guard) == 1
    (checkout / path).write_text(source.replace(guard, replacement))
    return Site(lab, folder, playbook=checkout / "site.yml")


def sh(lab, node, script, check=True):
    return lab.exec(node, "sh", "-ec", script, check=check).stdout.strip()


def fingerprint(lab, node):
    return sh(lab, node, f"set +e\n{(ROOT / 'molecule/shared/fingerprint.sh').read_text()}").splitlines()


def loaded_driver(lab, node):
    return sh(lab, node, "nvidia-smi --query-gpu=driver_version --format=csv,noheader").split()[0]


def deployments(lab, node):
    return json.loads(sh(lab, node, "rpm-ostree status --json"))["deployments"]


def boots(lab, node):
    return (lab.layout.logs / "supervisor.log").read_text().count(f"{node}: booting")


def node_object(lab, node):
    return json.loads(lab.kubectl("get", "node", NODES[node].hostname, "--output=json"))


def require_guests(lab):
    """A privileged pod that runs commands as its node's root belongs on a kernel that may go down."""
    registered = lab.kubectl("get", "nodes", "--output=jsonpath={.items[*].metadata.name}").split()
    assert all(node.guest for node in lab.nodes if node.hostname in registered), "this runs only on guests"


def state_of(lab, *nodes):
    """As a set of lines, so that a failure shows those that differ."""
    lines, script = set(), (ROOT / "molecule/shared/state.sh").read_text()
    for node in nodes:
        found = node_object(lab, node)
        parts = {**found["metadata"]["labels"], **found["metadata"]["annotations"], **found["spec"]}
        parts.pop("gpuready.k8s/proof", None)
        lines |= {f"{node}: {line}" for line in (*sh(lab, node, script).splitlines(), *parts.items())}
    return lines


def is_cordoned(lab, node):
    return bool(node_object(lab, node)["spec"].get("unschedulable"))


def pod_spec(node, command=None, gpus=0, image=SAMPLE):
    container = {"name": "main", "image": image, "command": command}
    if gpus:
        container["resources"] = {"limits": {"nvidia.com/gpu": gpus}}
    selector = {"kubernetes.io/hostname": NODES[node].hostname}
    return {"nodeSelector": selector, "terminationGracePeriodSeconds": 1, "containers": [container]}


def create(lab, manifest):
    return lab.kubectl("create", "--filename=-", "--output=name", input=json.dumps(manifest)).strip()


def run_pod(lab, node, command=None, gpus=0):
    return run_spec(lab, pod_spec(node, command, gpus))


def run_spec(lab, spec):
    """A scheduled pod's output, once it has ended."""
    spec = {**spec, "restartPolicy": "Never"}
    name = create(lab, {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "test-"}, "spec": spec})
    lab.wait(lambda: lab.kubectl("get", name, "--output=jsonpath={.status.phase}") in ("Succeeded", "Failed"), name, 90)
    output = lab.kubectl("logs", name)
    lab.kubectl("delete", name, "--wait=false")
    return output


def deploy(lab, name, node, gpus=0, **more):
    """Somebody's long-running work on the node."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(node, ["sleep", "9999"], gpus, BUSYBOX) | more}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    create(lab, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    lab.kubectl("rollout", "status", f"deployment/{name}", f"--timeout={90 * lab.slowness}s")
    return pods_of(lab, name)


def offered(lab, node):
    resources = node_object(lab, node)["status"]["allocatable"]
    return {name: int(count) for name, count in resources.items() if name.startswith("nvidia.com/") and count != "0"}


def programs_on(lab, node):
    """The first container's name, of each pod that is not over."""
    selector = f"--field-selector=spec.nodeName={NODES[node].hostname},status.phase!=Succeeded,status.phase!=Failed"
    found = json.loads(lab.kubectl("get", "pods", "--all-namespaces", selector, "--output=json"))["items"]
    return sorted(pod["spec"]["containers"][0]["name"] for pod in found)


def pods_of(lab, name):
    return lab.kubectl("get", "pods", f"--selector=app={name}", "--output=name").split()
