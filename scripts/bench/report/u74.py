# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Estimates for the U74, and instruction counts in the RISC-V guest."""

import csv
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .common import TOP, figures, run, shaped, table

GHZ = 1.5
MEMORY_UNITS = {"bytes": 1 / 1024, "lines_step": 1, "lines_rollout": 64 / 1024}


class Config(NamedTuple):
    name: str
    widths: str
    paper: int  # ns, on the board
    peer: int | None  # RTNeural, by the same model of the core
    target: int
    layers_target: int


CONFIGS = [
    Config("kan_very_small", "2-4-1", 11100, None, 170, 170),
    Config("kan_small", "2-8-1", 18700, None, 280, 280),
    Config("kan_wide", "2-16-1", 33800, None, 480, 480),
    Config("kan_deep", "2-8-8-1", 36200, None, 600, 600),
    Config("mlp_tiny", "2-8-8-1", 830, 183, 90, 160),
    Config("mlp_small", "2-16-16-1", 2330, 652, 110, 330),
    Config("mlp_medium", "2-32-32-1", 7680, 1964, 110, 980),
    Config("mlp_large", "2-64-64-1", 27500, 6424, 110, 3200),
]

# Widths and integrator, and the round neighbours that they are held against.
ODD_SHAPES = [
    ("2-5-5-1", "euler", ["2-4-4-1", "2-8-8-1"]),
    ("2-13-13-1", "euler", ["2-8-8-1", "2-16-16-1"]),
    ("2-50-50-1", "euler", ["2-32-32-1", "2-64-64-1"]),
    ("3-16-1", "euler", ["2-16-1", "4-16-1"]),
    *((f"{inputs}-16-1", "euler", ["4-16-1", "8-16-1"]) for inputs in (5, 6, 7)),
    *((f"4-16-{outputs}", "euler", ["4-16-1", "4-16-4"]) for outputs in (2, 3)),
    ("2-16-16-1", "rk4", ["2-16-16-1"]),
]


@functools.cache
def bench(model: Path, *options: object) -> str:
    return run(TOP / "scripts/u74-bench", *options, model, HRPINN_U74_BUILT="1")


def label(config: Config) -> str:
    return f"{config.name[:3].upper()} {config.widths}"


def edges(widths: str) -> int:
    sizes = [int(width) for width in widths.split("-")]
    return sum(left * right for left, right in zip(sizes, sizes[1:]))


def worse(config: Config, *options: str) -> dict[str, float]:
    """Each figure for the worse of the two systems' models."""
    paths = [TOP / f"models/{system}_{config.name}.safetensors" for system in ("duffing", "vdp")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        both = list(pool.map(lambda path: figures(bench(path, "--lines", *options)), paths))
    return {name: max(one[name] for one in both) for name in both[0]}


def against(found: float, target: float) -> str:
    return f"{target}" if found <= target else f"{target}, missed by {found / target - 1:.0%}"


def paper_tables() -> dict[str, str]:
    usual, layers, memory = [], [], []
    for config in CONFIGS:
        best, plain = worse(config), worse(config, "--layers")
        is_kan = config.peer is None
        usual.append([
            label(config),
            config.paper,
            config.peer or "none",
            f"**{best['ns']:.0f}**",
            f"{best['ns_llvm']:.0f}",
            f"{config.paper / best['ns']:.0f}",
            against(best["ns"], config.target),
        ])  # fmt: skip
        layers.append([
            label(config),
            f"{plain['ns']:.0f}",
            f"{plain['ns_llvm']:.0f}",
            f"{edges(config.widths) * (3 if is_kan else 1) / GHZ:.0f}",
            against(plain["ns"], config.layers_target),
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
            ["Network", "Paper", "RTNeural", "ns", "ns_llvm", "Paper / ns", "Target"], usual
        ),
        "layers": table(["Network", "ns", "ns_llvm", "Limit", "Target"], layers),
        "memory": table(
            ["Network", "Bound, ns", "Deepest path, ns", "Program, KiB", "Step, lines",
             "Rollout, KiB"],
            memory,
        ),
    }  # fmt: skip


def shape_table(scratch: Path) -> str:
    def per_edge(architecture: str, widths: str, integrator: str = "euler") -> float:
        model = shaped(scratch, architecture, widths, integrator)
        cycles = figures(bench(model, "--layers", "--steps", 8 + 8000 // edges(widths)))["cycles"]
        return cycles / edges(widths) / (4 if integrator == "rk4" else 1)

    rows = []
    for widths, integrator, neighbours in ODD_SHAPES:
        row = [widths + (", RK4" if integrator == "rk4" else ""), " and ".join(neighbours)]
        for architecture in ("mlp", "kan"):
            cost = per_edge(architecture, widths, integrator)
            mean = sum(per_edge(architecture, other) for other in neighbours) / len(neighbours)
            row += [f"{cost:.2f}", f"{cost / mean:.2f}"]
        rows.append(row)
    return table(["Widths", "Neighbours", "MLP", "Ratio", "KAN", "Ratio"], rows)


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


def sections(scratch: Path) -> dict[str, str]:
    duffing = TOP / "models/duffing_kan_small.safetensors"
    profile = bench(duffing, "--layers", "--profile")
    loops = [line for line in profile.splitlines() if line.startswith(" ") and " 0.0 " not in line]
    full, alone = figures(profile), figures(bench(duffing, "--layers", "--network"))
    families = [
        figures(bench(shaped(scratch, family, "2-8-1"), "--layers"))["cycles"]
        for family in ("kan", "erkan", "chebykan")
    ]
    return paper_tables() | {
        "profile": "\n".join(loops),
        "full_step": f"{full['cycles']:.0f}",
        "network_alone": f"{alone['cycles']:.0f}",
        "families": "{:.0f}, {:.0f} and {:.0f}".format(*families),
        "shapes": shape_table(scratch),
        "ways": ways_table(),
    }
