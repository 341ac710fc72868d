# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Running the project's programs, and laying out what they measured."""

import json
import os
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

TOP = Path(__file__).resolve().parents[3]
BUILD = TOP / os.environ.get("HRPINN_BUILD", "build")


def run(*command: object, **environment: str) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(
        words, cwd=TOP, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if result.returncode:
        sys.exit(f"{result.stderr}failed: {' '.join(words)}")
    return result.stdout


def figures(text: str) -> dict[str, float]:
    """The numbers among words such as cycles=12."""
    pairs = (word.split("=") for word in text.split() if "=" in word)
    return {name: float(value) for name, value in pairs if value[0].isdigit()}


def shaped(scratch: Path, architecture: str, widths: str, integrator: str = "euler") -> Path:
    """A model with random weights and widths such as 2-8-1."""
    path = scratch / f"{architecture}-{widths}-{integrator}.safetensors"
    if not path.exists():
        run(BUILD / "bench/shape", path, architecture, integrator, *widths.split("-"))
    return path


def save_tensors(path: Path, tensors: dict[str, np.ndarray]) -> None:
    header, data = {}, b""
    for name, array in tensors.items():
        raw = array.astype("<f4").tobytes()
        span = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": span}
        data += raw
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A simple table of reStructuredText."""
    cells = [list(heading), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[k]) for row in cells) for k in range(len(heading))]
    rule = "  ".join("=" * width for width in widths)
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([rule, lines[0], rule, *lines[1:], rule])
