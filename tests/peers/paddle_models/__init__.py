"""The models that compare_paddle.py exports. Importing a module registers its own."""

from . import control_flow, networks, operators  # noqa: F401
from .cases import CASES, OFFSETS, SIZES, build

__all__ = ["CASES", "OFFSETS", "SIZES", "build"]
