#!/usr/bin/env python3
"""Prints the coefficients in backends/llvm/vector_math.cc, lowest degree first.

Each is a weighted least-squares fit, reweighted by its own error until that error is level.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, np.pi, 4000))


def fit(name: str, x: Array, y: Array, scale: Array, top: int, bottom: int = 0) -> None:
    """Fits P(x) / Q(x) to y, with Q(0) = 1, to make the largest of error * scale small."""
    weight, q = np.ones_like(x), np.ones_like(x)
    for _ in range(400):
        columns = [x**n for n in range(top + 1)] + [-y * x**n for n in range(1, bottom + 1)]
        rows = np.sqrt(weight) * scale / q
        matrix = np.stack(columns, axis=1) * rows[:, None]
        norms = np.linalg.norm(matrix, axis=0)
        solution = np.linalg.lstsq(matrix / norms, y * rows, rcond=None)[0] / norms
        numerator, denominator = solution[: top + 1], np.append(1, solution[top + 1 :])
        q = np.polyval(denominator[::-1], x)
        error = np.abs(np.polyval(numerator[::-1], x) / q - y) * scale
        weight = weight * np.sqrt(error / error.max()) + 1e-12
        weight /= weight.max()
    print(f"{name}: relative error {error.max():.1e}")
    for coefficients in (numerator, denominator) if bottom else (numerator,):
        print("   ", ", ".join(f"{c:.9g}" for c in coefficients))


def main() -> None:
    r = nodes(-0.347, 0.347)
    fit("(exp(r) - 1 - r) / r^2", r, (np.expm1(r) - r) / r**2, r**2 / np.abs(np.expm1(r)), 4)
    h = nodes(1e-3, 0.1735)
    fit("(h coth(h) - 1) / h^2 in h^2", h**2, (h / np.tanh(h) - 1) / h**2, h**2, 1)
    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    fit("(log(1 + f) - f) / f^2", f, (np.log1p(f) - f) / f**2, f**2 / np.abs(np.log1p(f)), 7)
    x = nodes(1e-4, 3.92)
    y = np.array([math.erf(v) for v in x]) / x
    fit("erf(x) / x in x^2", x**2, y, 1 / y, 5, 5)
    t = nodes(1e-3, 1)
    fit("(atan(t) - t) / t^3 in t^2", t**2, (np.arctan(t) - t) / t**3, t**3 / np.arctan(t), 7)


if __name__ == "__main__":
    main()
