import struct
import subprocess

import pytest
from keys import make_key

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._supply.signing import MARKER, Signer, describe

MODULE = b"\x7fELF a module\r\nwith line ends\n"


def openssl(folder, *arguments, **files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return subprocess.run(["openssl", *arguments], cwd=folder, capture_output=True, check=False)


def split(signed):
    """The trailer's numbers, and all that lies between the module and the trailer."""
    assert signed.startswith(MODULE) and signed.endswith(MARKER)
    body = signed[len(MODULE) : -len(MARKER)]
    return struct.unpack(">5B3xI", body[-12:]), body[:-12]


@pytest.fixture
def pair(tmp_path):
    key, certificate = make_key(tmp_path, "/O=Example/CN=Modules")
    openssl(tmp_path, "x509", "-inform", "DER", "-in", certificate, "-out", "certificate.pem")
    return str(key), str(certificate)


def test_openssl_verifies_it_and_only_for_that_module(tmp_path, pair):
    numbers, message = split(Signer(*pair).sign(MODULE, "6.5.11-300.fc39.x86_64"))
    assert numbers == (0, 0, 2, 0, 0, len(message))
    verify = ["cms", "-verify", "-binary", "-inform", "DER", "-in", "message", "-content", "module", "-noverify"]
    verify += ["-certfile", "certificate.pem"]
    assert openssl(tmp_path, *verify, message=message, module=MODULE).returncode == 0
    assert openssl(tmp_path, *verify, module=MODULE + b"!").returncode != 0


def test_el7_gets_the_format_from_before_pkcs7(tmp_path, pair):
    numbers, body = split(Signer(*pair).sign(MODULE, "3.10.0-1160.el7.x86_64"))
    expected = openssl(tmp_path, "dgst", "-sha256", "-sign", "key.pem", "module", module=MODULE).stdout
    assert numbers == (1, 4, 1, 16, 20, 258)
    assert body == b"Example: Modules" + bytes.fromhex(describe(pair[1]).key_id) + b"\x01\x00" + expected


def test_a_certificate_is_the_same_in_both_forms(tmp_path, pair):
    assert describe(pair[1]) == describe(str(tmp_path / "certificate.pem"))


def test_a_locked_key_takes_the_kernels_variable(tmp_path, pair, monkeypatch):
    openssl(tmp_path, "pkey", "-in", "key.pem", "-aes256", "-passout", "pass:sesame", "-out", "locked.pem")
    with pytest.raises(CollectionError, match="KBUILD_SIGN_PIN"):
        Signer(str(tmp_path / "locked.pem"), pair[1])
    monkeypatch.setenv("KBUILD_SIGN_PIN", "sesame")
    assert Signer(str(tmp_path / "locked.pem"), pair[1]).sign(MODULE, "6.1") == Signer(*pair).sign(MODULE, "6.1")


def test_wrong_files_are_named(tmp_path, pair):
    (tmp_path / "other").mkdir()
    other = str(make_key(tmp_path / "other")[0])
    cases = [
        ((other, pair[1]), "is not the key of"),
        (pair[::-1], "not an RSA private key"),
        ((pair[0],) * 2, "not an X.509"),
    ]
    for files, words in [*cases, (("/absent", pair[1]), "gpu_signing_key is /absent")]:
        with pytest.raises(CollectionError, match=words):
            Signer(*files)
