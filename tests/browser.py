"""Looking at a page in a real browser."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(not BROWSER, reason="there is neither Chromium nor Chrome")


def probe(folder, page):
    """`page` frames the one under test, and puts what it finds in its own body, as JSON."""
    (folder / "probe.html").write_text(page)
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
    flags += f" no-proxy-server allow-file-access-from-files dump-dom {'no-sandbox' * (os.getuid() == 0)}"
    argv = [BROWSER, *(f"--{flag}" for flag in flags.split()), "--host-resolver-rules=MAP * ~NOTFOUND"]
    argv += [f"--user-data-dir={folder}/profile", (folder / "probe.html").as_uri()]
    dom = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
