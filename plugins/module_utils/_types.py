"""Types that the node's and the controller's code share."""

from __future__ import annotations

from typing import Any, Dict

# A JSON object whose keys mypy does not check, such as a Kubernetes manifest.
Json = Dict[str, Any]
