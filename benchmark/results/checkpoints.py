"""A checkpoint's bytes: a checksum, then tensors and plain values. Loading runs no code."""

import hashlib
import io
from typing import Any

import torch

CHECKPOINT_FORMAT = 1


class DamagedCheckpoint(Exception):
    """Cut short, garbled, or from a newer release."""


def encode(content: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save(content | {"format": CHECKPOINT_FORMAT}, buffer)
    return hashlib.sha256(buffer.getbuffer()).digest() + buffer.getbuffer()


def decode(stored: bytes) -> dict[str, Any]:
    checksum, payload = stored[:32], stored[32:]
    if hashlib.sha256(payload).digest() != checksum:
        raise DamagedCheckpoint("its checkpoint is damaged")
    content = torch.load(io.BytesIO(payload), weights_only=True)
    if content["format"] > CHECKPOINT_FORMAT:
        raise DamagedCheckpoint("its checkpoint is from a newer dat-bench")
    return content
