# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Estimates for the U74, and instruction counts in the RISC-V guest."""

import csv
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .common import TOP, figures, run, table

GHZ = 1.5
MEMORY_UNITS = {"bytes": 1 / 1024, "lines_step": 1, "lines_rollout": 64 / 1024}


class Config(NamedTuple):
    name: str
    widths: str
    paper: int  # ns, on the board
    peer: int | None  # RTNeural, by the same model of the core


CONFIGS = [
    Config("kan_very_small", "2-4-1", 11100, None),
    Config("kan_small", "2-8-1", 18700, None),
    Config("kan_wide", "2-16-1", 33800, None),
    Config("kan_deep", "2-8-8-1", 36200, None),
    Config("mlp_tiny", "2-8-8-1", 830, 183),
    Config("mlp_small", "2-16-16-1", 2330, 652),
    Config("mlp_medium", "2-32-32-1", 7680, 1964),
    Config("mlp_large", "2-64-64-1", 27500, 6424),
]


@functools.cache
def bench(model: Path, *options: object) -> str:
    return run(TOP / "scripts/u74-bench", *options, model, HRPINN_U74_BUILT="1")


def label(config: Config) -> str:
    return f"{config.name[:3].upper()} {config.widths}"


def worse(config: Config, *options: str) -> dict[str, float]:
    """Each figure for the worse of the two systems' models."""
    paths = [TOP / f"models/{system}_{config.name}.safetensors" for system in ("duffing", "vdp")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        both = list(pool.map(lambda path: figures(bench(path, *options)), paths))
    return {name: max(one[name] for one in both) for name in both[0]}


def paper_tables() -> dict[str, str]:
    usual, memory = [], []
    for config in CONFIGS:
        best, plain = (
            worse(config, "--lines"),
            worse(config, "--lines", "--layers", "--steps", "30"),
        )
        single = worse(config, "--single", "--steps", "50")
        is_kan = config.peer is None
        usual.append([
            label(config),
            config.paper,
            config.peer or "none",
            f"**{best['ns']:.0f}**",
            f"{best['ns_llvm']:.0f}",
            f"{single['ns']:.0f}",
            f"{plain['ns']:.0f}",
        ])  # fmt: skip
        memory.append([
            label(config),
            f"{best['worst_cycles'] / GHZ:.0f}",
            "none" if is_kan else f"{best['first_op_cycles'] / GHZ:.0f}",
            *(
                f"{best[name] * unit:.0f} ({plain[name] * unit:.0f})"
                for name, unit in MEMORY_UNITS.items()
            ),
        ])  # fmt: skip
    return {
        "usual": table(
            ["Network", "Paper", "RTNeural", "ns", "ns_llvm", "Single step", "Layers"], usual
        ),
        "memory": table(
            ["Network", "Bound, ns", "Deepest path, ns", "Program, KiB", "Step, lines",
             "Rollout, KiB"],
            memory,
        ),
    }  # fmt: skip


def ways_table() -> str:
    models = [f"models/duffing_{name}.safetensors" for name in ("kan_small", "mlp_tiny")]
    command = f"$HRPINN_BUILD/bench/ways_in {' '.join(models)}"
    output = run(TOP / "scripts/vm", "--icount", "--make", "benchmarks", command)
    rows = []
    for row in csv.DictReader(output.splitlines()):
        name = Path(row.pop("model")).stem
        cost = {way: float(count) for way, count in row.items()}
        bare = cost["bare_step"]
        rows.append([
            name,
            f"{bare:.0f}",
            f"{cost['empty_ioctl']:.0f}",
            f"{cost['step_ioctl'] - cost['empty_ioctl'] - bare:.0f}",
            f"{cost['every_state'] / bare - 1:.1%}",
            f"{cost['batch']:.0f}",
        ])  # fmt: skip
    return table(["Model", "Bare step", "Empty ioctl", "One step adds", "Rows add", "Batch"], rows)


def sections() -> dict[str, str]:
    return paper_tables() | {"ways": ways_table()}
