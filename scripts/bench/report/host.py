# SPDX-License-Identifier: GPL-2.0 OR MIT
"""CPU times on the machine that runs the benchmark."""

import math
import random
import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .common import BUILD, TOP, figures, run, save_tensors, shaped, table

CTL = BUILD / "bin/hrpinnctl"
KAN = TOP / "models/duffing_kan_small.safetensors"
PENDULUM = TOP / "models/pendulum.plant"
USER = ("--backend", "user")


def milliseconds(*arguments: object, tries: int = 3) -> float:
    """The least CPU time, user and system, of one hrpinnctl command."""
    times = []
    for _ in range(tries):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [str(word) for word in (CTL, *arguments)]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return 1000 * min(times)


def points(scratch: Path, count: int) -> Path:
    """Noisy samples of a smooth function of two variables."""
    rng, path = random.Random(count), scratch / "points.csv"
    pairs = ((rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(count))
    rows = (f"{x:.6f},{v:.6f},{math.sin(3 * x) * v + rng.gauss(0, 0.05):.6f}\n" for x, v in pairs)
    path.write_text("x,v,y\n" + "".join(rows))
    return path


def state_dict(scratch: Path, weights: int) -> Path:
    """An nn.Sequential of three Linear layers, most of whose weights are in the second."""
    rng, width = np.random.default_rng(weights), math.isqrt(weights)
    path, tensors = scratch / "mlp.safetensors", {}
    for layer, (inputs, outputs) in enumerate([(3, width), (width, width), (width, 1)]):
        tensors[f"{2 * layer}.weight"] = rng.uniform(-0.2, 0.2, (outputs, inputs))
        tensors[f"{2 * layer}.bias"] = rng.uniform(-0.2, 0.2, outputs)
    save_tensors(path, tensors)
    return path


def recording(scratch: Path, samples: int) -> Path:
    path = scratch / "recording.csv"
    run(CTL, "simulate", "duffing", "--trajectories", samples // 400, "--seed", 77, "-o", path)
    return path


def command_table(scratch: Path) -> str:
    out = ("-o", scratch / "out.safetensors")
    plant = TOP / "models/duffing.plant"
    jobs: list[tuple[str, int, Callable[[int], tuple[object, ...]]]] = [
        ("``run``, rows", 100_000, lambda n: ("run", KAN, "--state", "1,0.5", "--steps", n, *USER)),
        ("``eval``, points", 100_000, lambda n: ("eval", KAN, points(scratch, n))),
        ("``import``, weights", 6_000,
         lambda n: ("import", state_dict(scratch, n), "--activation", "relu", *out)),
        ("``train``, samples", 3_200,
         lambda n: ("train", plant, recording(scratch, n), "--threads", 1, *out)),
        ("``fit``, samples", 200, lambda n: ("fit", points(scratch, n), "--arch", "erkan", *out)),
    ]  # fmt: skip
    rows = []
    for name, size, job in jobs:
        tries = 1 if "train" in name or "fit" in name else 3
        small, large = (milliseconds(*job(n), tries=tries) for n in (size, 10 * size))
        rows.append([name, f"{size:,}", f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"])
    return table(["Command", "Size", "ms", "ms at ten times that", "Ratio"], rows)


def library_table(scratch: Path) -> str:
    models = {
        name: TOP / "models" / f"{name}.safetensors"
        for name in ("duffing_kan_small", "vdp_kan_deep", "duffing_mlp_tiny", "vdp_mlp_large")
    }
    models["pendulum (RK4, no network)"] = PENDULUM
    for architecture in ("kan", "mlp"):
        for widths in ("4-24-24-1", "4-80-80-1"):
            models[f"{architecture.upper()} {widths}"] = shaped(scratch, architecture, widths)
    rows = []
    for name, path in models.items():
        found = figures(run(BUILD / "bench/library", path))
        rows.append([
            name,
            f"{found['compile_ms']:.2f}",
            f"{found['load_ms']:.3f}",
            *(f"{found[way]:.1f}" for way in ("alone_ns", "batch_ns", "tenfold_ns")),
        ])  # fmt: skip
    return table(["Model", "Compile, ms", "Load, ms", "Alone, ns", "256, ns", "2,560, ns"], rows)


def sections(scratch: Path) -> dict[str, str]:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    start = ("--state", "1,0.5", "--steps", 1, *USER)
    return {
        "cpu": name[1] if name else "a CPU that gives no name",
        "commands": command_table(scratch),
        "library": library_table(scratch),
        "start_bare": f"{milliseconds('run', PENDULUM, *start, '--hold', 0):.1f}",
        "start_kan": f"{milliseconds('run', KAN, *start):.1f}",
    }
