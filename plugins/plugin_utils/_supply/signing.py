"""Signing kernel modules. It happens on the controller, so the key never reaches a node."""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from pathlib import Path

from ...module_utils._versions import version_key
from .._errors import CollectionError
from .._model.supply import Certificate

# ansible-core needs this package, but its check of imports runs without it.
with suppress(ImportError):
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa
    from cryptography.hazmat.primitives.serialization import pkcs7
    from cryptography.x509.oid import NameOID

MARKER = b"~Module signature appended~\n"
# The variable that the kernel's own sign-file takes.
_PASSPHRASE = "KBUILD_SIGN_PIN"
_PKCS7_FROM = (4, 3)
_RSA, _SHA256, _X509, _PKCS7 = 1, 4, 1, 2
_TRAILER = ">5B3xI"


def _read(variable: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CollectionError(
            f"{variable} is {path}, which cannot be read: {error.strerror}.", "Correct the path."
        ) from None


def _load_certificate(path: str) -> x509.Certificate:
    data = _read("gpu_signing_certificate", path)
    try:
        return x509.load_pem_x509_certificate(data) if b"-----BEGIN" in data else x509.load_der_x509_certificate(data)
    except ValueError:
        raise CollectionError(f"{path} is not an X.509 certificate.", "Give one in DER or PEM form.") from None


def _key_id(certificate: x509.Certificate) -> bytes | None:
    try:
        return certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest
    except x509.ExtensionNotFound:
        return None


def describe(path: str) -> Certificate:
    found = _load_certificate(path)
    key_id = _key_id(found)
    return Certificate(
        found.subject.rfc4514_string(), found.fingerprint(hashes.SHA256()).hex(), key_id.hex() if key_id else None
    )


def _load_key(path: str) -> rsa.RSAPrivateKey:
    """No message quotes the file, or the library's words about it."""
    data = _read("gpu_signing_key", path)
    load = serialization.load_pem_private_key if b"-----BEGIN" in data else serialization.load_der_private_key
    for passphrase in (None, *filter(None, [os.environ.get(_PASSPHRASE, "").encode()])):
        try:
            key = load(data, passphrase)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            continue
        if isinstance(key, rsa.RSAPrivateKey):
            return key
    raise CollectionError(
        f"{path} is not an RSA private key, or is locked.",
        f"Give one in PEM or DER form, with its passphrase, if it has one, in ${_PASSPHRASE}.",
    )


class Signer:
    def __init__(self, key_path: str, certificate_path: str) -> None:
        self._key, self._certificate = _load_key(key_path), _load_certificate(certificate_path)
        public = self._certificate.public_key()
        if (
            not isinstance(public, rsa.RSAPublicKey)
            or public.public_numbers() != self._key.public_key().public_numbers()
        ):
            raise CollectionError(
                f"{key_path} is not the key of the certificate {certificate_path}.", "Give a matching pair."
            )

    def _name(self) -> bytes:
        """The key's name, as the kernel gives it."""
        names = (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME, NameOID.EMAIL_ADDRESS)
        found = (self._certificate.subject.get_attributes_for_oid(name) for name in names)
        owner, common, email = (str(values[-1].value).encode() if values else b"" for values in found)
        if not (owner and common):
            return owner or common or email
        repeats = common.startswith(owner) or (len(owner) >= 7 and common[:7] == owner[:7])
        return common if repeats else owner + b": " + common

    def _before_pkcs7(self, module: bytes) -> bytes:
        name, key_id = self._name(), _key_id(self._certificate)
        if not key_id:
            raise CollectionError("This kernel finds a key by its subjectKeyIdentifier, and the certificate has none.")
        raw = self._key.sign(module, padding.PKCS1v15(), hashes.SHA256())
        trailer = struct.pack(_TRAILER, _RSA, _SHA256, _X509, len(name), len(key_id), len(raw) + 2)
        return name + key_id + struct.pack(">H", len(raw)) + raw + trailer

    def sign(self, module: bytes, kernel: str) -> bytes:
        if version_key(kernel)[:2] < _PKCS7_FROM:
            return module + self._before_pkcs7(module) + MARKER
        options = pkcs7.PKCS7Options
        builder = (
            pkcs7.PKCS7SignatureBuilder().set_data(module).add_signer(self._certificate, self._key, hashes.SHA256())
        )
        flags = [options.DetachedSignature, options.Binary, options.NoAttributes, options.NoCerts]
        message = builder.sign(serialization.Encoding.DER, flags)
        return module + message + struct.pack(_TRAILER, 0, 0, _PKCS7, 0, 0, len(message)) + MARKER
