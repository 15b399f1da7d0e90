"""Whether a kernel that wants signatures will take the driver."""

from __future__ import annotations

from .._errors import Blocker
from .._model.observation import Observation
from .._model.requirements import Requirements

_NEW_KEY = "docs/driver.md shows how to make and enrol a key."


def _check_enrolled(host: Observation) -> None:
    certificate, enrolled = host.inputs.certificate, host.facts["certificates"]
    if not certificate:
        return
    if enrolled and (certificate.sha256 in enrolled["sha256"] or certificate.key_id in enrolled["key_ids"]):
        return
    raise Blocker(
        f"The kernel loads only signed modules, and has not enrolled the certificate {certificate.subject} "
        f"(SHA-256 {certificate.sha256}).",
        f"To enrol it:\n1. Copy {host.settings.signing_certificate} to the node, in DER form.\n"
        "2. Run `mokutil --import FILE` there, and choose a one-time password.\n"
        "3. Drain and reboot it. At its console, choose Enroll MOK and give that password. SSH cannot do this.\n"
        "4. Run again.",
    )


def check(host: Observation, required: Requirements) -> None:
    """A driver container's modules cannot be seen beforehand."""
    facts, state = host.facts, host.facts["driver"]
    is_loaded = required.kept_driver and state["loaded"] and not state["in_container"]
    if not (facts["secure_boot"] or facts["signatures_enforced"]) or is_loaded or required.method == "container":
        return
    if required.method == "prebuilt" and host.inputs.certificate:
        _check_enrolled(host)
    elif not (required.kept_driver and state["installed"] and state["installed"]["signed"]):
        method = "" if required.method == "prebuilt" else ", with the method prebuilt"
        raise Blocker(
            "The kernel loads only signed modules (Secure Boot), and there is no enrolled key to sign the driver with.",
            f"Set gpu_signing_key and gpu_signing_certificate{method}. {_NEW_KEY} A signed driver that works is kept.",
        )
