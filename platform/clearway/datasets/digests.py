"""Stable hashes of settings and names."""

import hashlib
import json
from typing import Any


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def seed_of(*values: Any) -> int:
    return int(digest(*values)[:8], 16)
