"""Replacing text with a keyed hash, so that equal values still match but none can be read or guessed."""

import hashlib
import hmac
import os
import re
import secrets
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.subjects import MARKER_PATTERN
from snapshot_builder.store.arrivals import Arrival, Dump
from snapshot_builder.store.disk import Disk
from snapshot_builder.store.history import History

KEY_VARIABLE = "STILLFRAME_MASK_KEY"
KEY_FILE = "mask.key"
_SHORTEST_KEY = 32
_MARKER = re.compile(MARKER_PATTERN.encode())


class Masker:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self.fingerprint = hashlib.sha256(b"fingerprint " + key).hexdigest()[:16]

    def apply(self, text: pa.Array) -> pa.Array:
        """Mask each value with the first 128 bits of its HMAC-SHA256. NULL and the markers of erasures stay."""
        encoded = pc.dictionary_encode(text.cast(pa.binary()))
        masks = [
            value.decode() if _MARKER.fullmatch(value) else hmac.digest(self._key, value, "sha256")[:16].hex()
            for value in encoded.dictionary.to_pylist()
        ]
        return pa.array(masks, pa.string()).take(encoded.indices)


def has_key(state_folder: Path) -> bool:
    return KEY_VARIABLE in os.environ or (state_folder / KEY_FILE).exists()


def load_masker(state_folder: Path, history: History) -> Masker:
    """Use the key of the environment, or else the project's own, which is made on first use."""
    arrivals: list[Arrival | Dump] = [*history.deliveries.values(), *history.dumps.values()]
    used = {arrival.mask_key for arrival in arrivals} - {None}
    path, key = state_folder / KEY_FILE, os.environb.get(KEY_VARIABLE.encode())
    if key is None:
        if not used and not path.exists():
            Disk(state_folder).create(KEY_FILE, secrets.token_hex(32).encode())
        key = path.read_bytes().strip() if path.exists() else b""
    # Under a second key one person would become two.
    if used - {Masker(key).fingerprint}:
        raise Invalid(
            "wrong_mask_key",
            f"Earlier deliveries were masked with another key. Restore {path}, or set {KEY_VARIABLE}.",
        )
    if len(key) < _SHORTEST_KEY:
        raise Invalid("wrong_mask_key", f"The mask key needs at least {_SHORTEST_KEY} random characters.")
    return Masker(key)
