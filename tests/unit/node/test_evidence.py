import json
import time

import pytest

from ansible_collections.gpuready.k8s.plugins.module_utils._evidence import cdi, logs, programs
from ansible_collections.gpuready.k8s.plugins.module_utils._evidence.redact import redact
from ansible_collections.gpuready.k8s.plugins.module_utils._facts.tree import Tree

SECRET = "s3cr3tS3cr3ts3cr3tS3cr3t"


@pytest.mark.parametrize(
    "line",
    [
        "TRUSTEE_PASSWORD={}",
        'TRUSTEE_PASSWORD="two {}"',
        "client-key-data: {}",
        '{{"auths": {{"r": {{"auth": "{}"}}}}}}',
        r'msg="{{\"token\":\"{}\"}}"',
        "Authorization: Bearer {}",
        "curl -H 'X-Auth-Token: {}'",
        "https://user:{}@proxy:3128/",
        "https://user:a@{}@proxy:3128/",
        "https://bucket/x?X-Amz-Signature={}&a=b",
        "kubeadm join --token {} host",
        "AWS_SECRET_ACCESS_KEY={}",
        "NGC key nvapi-{}",
        "NGC_KEY={}",
        "Authorization: Token {}",
        '{{"name":"HF_TOKEN","value":"{}"}}',
        "container &Container{{Name:a,Args:[{0}],Env:[]EnvVar{{EnvVar{{Name:A,Value:{0},ValueFrom:nil}}}}}} start "
        "failed",
        "EnvVar{{Name:A,Value:{},ValueFrom:nil}}",
        "docker login -u me -p {} host",
        "curl -s -u me:{} host",
        "skopeo inspect --creds me:{}",
        "https_proxy=me:{}@proxy:3128",
        "https://me:a/{}@proxy",
        "proxy=bob:{}@proxy:3128",
        "proxy=bob:{}@",
        "http://bob:a@b/{}@proxy:1",
        "dial bob:a/{}@proxy:3128 failed",
        "curl --proxy-user bob:{} host",
        "curl -sU 'bob:a {}' host",
        "wget --user=bob:{} host",
        "sshpass -p {} ssh host",
        "sshpass -p{} ssh host",
        "SSHPASS={}",
        "- name: HF_TOKEN\n  value: {}",
        "- name: 'DB_PASSWORD'\nJan 1 node kubelet[7]:   value: 'two {}'",
        "- value: {}\n  name: API_KEY",
        "{{name: HF_TOKEN, value: {}}}",
        "KBUILD_SIGN_PIN={}",
        "pkcs11:object=key;pin-value={}",
        '["--password", "{}"]',
        "machine host login bob password {}",
        "https://bucket/x?t={}",
        r'password: "a\"{}"',
        "eyJhbGciOiJSUzI1NiJ9.{0}.{0}",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credentials_are_removed(line):
    assert SECRET not in redact(f"before {line.format(SECRET)}")
    assert redact(f"before {line.format(SECRET)}").startswith("before ")


@pytest.mark.parametrize(
    "line",
    [
        "could not insert 'nvidia': Key was rejected by service",
        "NO_PUBKEY A4B469963BF863CC",
        "nvcr.io/nvidia/driver@sha256:0123456789abcdef0123456789abcdef: not found",
        "PASS_DEVICE_SPECS=true",
        "nvcr.io/nvidia/driver:550-rhel9@sha256:00",
        "- name: NVIDIA_VISIBLE_DEVICES\n  value: all\n- name: HF_TOKEN\n  valueFrom: {}",
        "Pin: version 550.*",
        "Starting getty@tty1.service",
        "https://registry:5000/nvidia/driver@sha256:00",
    ],
)
def test_evidence_stays(line):
    assert redact(line) == line


def test_a_flood_keeps_its_beginning_and_its_end():
    kept = logs._excerpt((f"NVRM: {number}\n" for number in range(10000)), logs._GPU).splitlines()
    assert (len(kept), kept[0], kept[-1]) == (400, "NVRM: 0", "NVRM: 9999")


def test_a_program_that_hangs_or_is_absent(monkeypatch):
    monkeypatch.setattr(programs, "_SECONDS", 0.2)
    start = time.monotonic()
    result = programs.result_of(["sh", "-c", "echo so far; exec sleep 60"])
    assert result == (124, "so far", "no answer within 0.2 seconds")
    assert time.monotonic() - start < 30
    assert programs.result_of(["no such program"]) == (127, "", "")


def test_cdi_specs_in_json_and_yaml(tmp_path):
    edits = {"deviceNodes": [{"path": "/dev/nvidia-uvm-tools", "major": 1}, {"path": "/dev/nvidia-uvm", "major": 510}]}
    edits["mounts"] = [{"hostPath": "/etc/cdi"}, {"hostPath": "/lib/libcuda.so.1.2"}]
    (tmp_path / "etc/cdi").mkdir(parents=True)
    spec = {"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "containerEdits": edits}
    (tmp_path / "etc/cdi/a.json").write_text(json.dumps(spec))
    (tmp_path / "etc/cdi/other.json").write_text(json.dumps({**spec, "kind": "example.com/fpga"}))
    (tmp_path / "etc/cdi/b.yaml").write_text(
        "cdiVersion: 0.5.0\ncontainerEdits:\n  deviceNodes:\n  - major: 195\n    path: /dev/nvidiactl\n"
        "  - major: 510\n    path: /dev/nvidia-uvm\n  mounts:\n  - hostPath: /lib/libcuda.so.1.2\nkind: "
        "nvidia.com/gpu\n"
    )
    expected = {"kind": "nvidia.com/gpu", "version": "0.5.0", "absent": ["/lib/libcuda.so.1.2"], "uvm_major": 510}
    assert cdi.observe(Tree(str(tmp_path))) == [{"path": f"/etc/cdi/{n}", **expected} for n in ("a.json", "b.yaml")]
