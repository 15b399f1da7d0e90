"""The least that passes for an OpenPGP key. The tests of the node's code, on Python 3.8, use it too."""

import base64
import hashlib

_KEY_PACKET = b"\x99\x00\x06\x04\x00\x00\x00\x00\x01"
FINGERPRINT = hashlib.sha1(_KEY_PACKET).hexdigest()
KEY = f"""-----BEGIN PGP PUBLIC KEY BLOCK-----

{base64.b64encode(_KEY_PACKET).decode()}
-----END PGP PUBLIC KEY BLOCK-----
"""
