"""The connection through a pod, on a node whose sshd is stopped."""

import hashlib
import json
import os
import random
import signal
import time

import pytest
import yaml
from playbook import OLDEST, ROOT, Site, boots, is_cordoned, kill, require_guests, run_pod, sh

from lab.nodes import NODES

pytestmark = pytest.mark.lab
GUEST = "vm-magnum"
LAB_NODES = [GUEST]
NODE = NODES[GUEST].hostname
MEBIBYTES = 150


class WithoutSsh(Site):
    def __init__(self, lab, folder):
        require_guests(lab)
        super().__init__(None, folder)
        self.slowness = lab.slowness
        self.environment["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / "collections")
        source = {"plugin": "gpuready.k8s.nodes", "kubeconfig": str(lab.layout.kubeconfig)}
        source["gpu_selector"] = f"kubernetes.io/hostname={NODE}"
        (folder / "nodes.yml").write_text(json.dumps(source))
        self.variables = yaml.safe_load(lab.layout.inventory.read_text())["gpu_nodes"]["vars"]
        self.environment |= self.variables.pop("magnum_environment")

    def start(self, *arguments, **variables):
        return super().start("--inventory=nodes.yml", *arguments, **self.variables | variables)

    def play(self, *tasks, **variables):
        (self.folder / "play.yml").write_text(json.dumps([{"hosts": NODE, "gather_facts": False, "tasks": tasks}]))
        variables["ansible_python_interpreter"] = "/usr/bin/python3"
        return self.start(playbook=self.folder / "play.yml", **variables)


@pytest.fixture
def site(lab, tmp_path):
    yield WithoutSsh(lab, tmp_path)
    assert not connection_pods(lab)


def connection_pods(lab):
    return lab.kubectl("get", "pods", "--namespace=kube-system", "--output=name").split()


def expecting(script, output):
    return {"raw": script, "register": "got", "failed_when": f"got.stdout | trim != {output!r}"}


def test_the_main_job_succeeds_with_its_reboot(lab, site):
    sh(lab, GUEST, "systemctl mask --now ssh.service ssh.socket", check=False)
    assert not lab.boot_id(GUEST)
    run = site.run().expect(**{NODE: "proved"})
    assert "boot.reboot" in run.steps(NODE) and boots(lab, GUEST) == 2
    assert not lab.boot_id(GUEST) and not is_cordoned(lab, GUEST)
    assert "Test PASSED" in run_pod(lab, GUEST, gpus=1)
    # The guest's Python is too new for the oldest Ansible.
    site.ansible = OLDEST
    assert site.run().expect(**{NODE: "proved"}).steps(NODE) == ["python.keep"]


def test_magnum_yml_takes_the_same_way(lab, site):
    del site.variables["gpu_kubeconfig"]
    process = Site.start(site, "-vvvv", playbook=ROOT / "magnum.yml", gpu_magnum_connection="pod", **site.variables)
    run = site.finish(process).expect(**{NODE: "proved"})
    assert run.changed == 0 and "SSH:" not in run.output


def test_a_large_file_goes_there_and_back_exactly_without_filling_the_memory(site):
    there, back, generator = site.folder / "there", site.folder / "back", random.Random(0)
    with there.open("wb") as file:
        file.writelines(generator.randbytes(1 << 20) for _ in range(MEBIBYTES))
    (site.folder / "empty").touch()
    remote = "/var/tmp/it's a file"
    process = site.play(
        {"copy": {"src": str(there), "dest": remote}},
        {"fetch": {"src": remote, "dest": str(back), "flat": True}},
        {"copy": {"src": str(site.folder / "empty"), "dest": remote}},
        expecting(f'wc -c <"{remote}"', "0"),
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    assert len({hashlib.sha256(path.read_bytes()).digest() for path in (there, back)}) == 1
    assert usage.ru_maxrss < MEBIBYTES * 1024


def test_a_command_runs_once_through_restarts_of_all_that_carries_it(lab, site):
    script = "echo once >>/run/count; systemctl restart containerd kubelet; sleep 30; cat /run/count"
    process = site.play(expecting(script, "once"), expecting("ls /run | grep -c gpuready-job", "1"))
    lab.wait(lambda: "Running" in lab.kubectl("get", "pods", "--namespace=kube-system"), "the pod")
    time.sleep(20)
    with lab.faults.api_down():
        time.sleep(2)
    run = site.finish(process)
    assert run.status == 0, run


def test_a_failure_keeps_its_status_and_its_streams_apart(site):
    check = {"assert": {"that": ["got.rc == 7", "got.stdout == 'out'", "got.stderr == 'err'"]}}
    failing = {"raw": "printf out; printf err >&2; exit 7", "register": "got"}
    run = site.finish(site.play({**failing, "ignore_errors": True}, check, failing))
    assert run.status == 2 and "All assertions passed" in run.output, run


@pytest.mark.parametrize("is_oldest", [False, True])
def test_an_interrupted_run_removes_its_pod(lab, site, is_oldest):
    site.ansible = OLDEST if is_oldest else site.ansible
    process = site.play({"raw": "sleep 120"})
    lab.wait(lambda: connection_pods(lab), "the pod")
    os.killpg(process.pid, signal.SIGINT)
    assert site.finish(process).status
    lab.wait(lambda: not connection_pods(lab), "the pod to go", 10)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"k8s_node_name": "nobody"}, "has no Node nobody"),
        ({"gpu_pod_namespace": "nowhere"}, "Set gpu_pod_namespace"),
        ({"gpu_pod_image": "registry.example.com/none:1", "gpu_pod_timeout": 45}, "ErrImagePull"),
    ],
)
def test_a_node_that_cannot_be_reached_says_why(site, variables, words):
    run = site.run(**variables).expect(**{NODE: "blocked"})
    assert words in run.nodes[NODE]["blockers"][0]["cause"].replace("ImagePullBackOff", "ErrImagePull")


def test_the_doctor_and_the_uninstall_need_no_ssh_either(site):
    assert site.doctor().status == 0
    run = site.uninstall(gpu_drain=True)
    assert run.status == 0 and "boot.reboot" in run.steps(NODE), run


def test_a_killed_run_s_pod_ends_by_itself_and_the_next_run_removes_it(lab, site):
    process = site.play({"raw": "sleep 5"})
    (pod,) = lab.wait(lambda: connection_pods(lab), "the pod")
    kill(process)
    phase = ("get", pod, "--namespace=kube-system", "--output=jsonpath={.status.phase}")
    lab.wait(lambda: lab.kubectl(*phase) == "Succeeded", "the pod to end", 170)
    assert site.finish(site.play({"raw": "true"})).status == 0
