"""Stored records carry a `format`. One from a newer release is never guessed at, or overwritten."""

from __future__ import annotations

USE_NEWER = "Use the newer gpuready.k8s that wrote it."


def is_newer(record: object, known: int = 1) -> bool:
    found = record.get("format") if isinstance(record, dict) else None
    return isinstance(found, int) and found > known
