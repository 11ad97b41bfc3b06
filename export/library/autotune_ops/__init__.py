"""Importing this package registers its ops as torch.ops.autotune.NAME. ops.py lists them."""

from .ops import BATCH_INVARIANT, TIMING

__all__ = ["BATCH_INVARIANT", "TIMING"]
