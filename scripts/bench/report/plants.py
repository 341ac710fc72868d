# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Ordinary plants on the U74, beside generated C."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .common import BUILD, TOP, figures, run, save_tensors, table
from .u74 import bench

PLANTS = TOP / "scripts/bench/plants"
FLYING = "0.1,0.2,1,2,-1,0.5,0.9925,0.07,-0.05,0.0867,0.3,-0.2,0.4"
THRUST = "1.85,1.8502,1.8497,1.8499"


class Network(NamedTuple):
    kind: str
    widths: list[int]
    middle: list[float]
    half: list[float]
    output_scale: list[float]


class Case(NamedTuple):
    name: str
    label: str
    state: str
    inputs: str
    peer: int  # cycles of its best build, by the same model of the core
    network: Network | None = None


CASES = [
    Case("pendulum", "pendulum", "1.2,0.3", "0.2", 391),
    Case("cartpole", "cart-pole", "0.1,0.2,2,0.5", "0.2", 8214,
         Network("tanh", [4, 16, 16, 2], [0] * 4, [3, 2, 3.2, 6], [0.5, 0.5])),
    Case("arm", "two-link arm", "1,-0.6,0.5,1", "1,0.3", 10040,
         Network("relu", [4, 32, 32, 2], [0] * 4, [2, 2, 5, 8], [0.5, 0.2])),
    Case("quad", "quadrotor", FLYING, THRUST, 323),
    Case("quad_drag", "quadrotor", FLYING, THRUST, 22390,
         Network("tanh", [3, 32, 32, 3], [0] * 3, [8] * 3, [1] * 3)),
    Case("bicycle", "car on tyres", "0,0,0.4,15,0.2,0.1", "0.06,600", 4466,
         Network("tanh", [3, 16, 1], [15, 0, 0], [10, 2, 1], [300])),
    Case("cstr", "stirred tank", "0.8,0.15,325", "297,1", 8483,
         Network("kan", [3, 8, 1], [0.5, 0.5, 340], [0.5, 0.5, 40], [0.1])),
    Case("pmsm", "synchronous motor", "-1,4,100,0.3", "-3,16,0.5", 2376,
         Network("relu", [3, 16, 16, 2], [0] * 3, [15, 15, 300], [1, 1])),
]  # fmt: skip
TRAINED = [
    Case("scripts/bench/plants/quad_trained", "quadrotor, tanh 3-32-32-3", FLYING, THRUST, 22390),
    Case("models/silverbox", "Silverbox", "0.05,0.03,0.01", "0.02", 12660),
    Case("models/emps", "EMPS", "0.1,0.05", "1.2", 1522),
    Case("models/cascaded_tanks", "cascaded tanks", "4,5", "2.8", 9359),
]


def random_tensors(network: Network) -> dict[str, np.ndarray]:
    """As PyTorch and efficient-kan start them."""
    rng, tensors = np.random.default_rng(0), {}
    for n, (wide, out) in enumerate(zip(network.widths, network.widths[1:])):
        first = rng.uniform(-1, 1, (out, wide)) / np.sqrt(wide)
        if network.kind == "kan":
            tensors[f"layers.{n}.base_weight"] = first
            splines = rng.uniform(-1, 1, (out, wide, 8)) / np.sqrt(wide) / 2
            tensors[f"layers.{n}.spline_weight"] = splines
            tensors[f"layers.{n}.grid"] = np.tile(np.arange(-3, 9) * 0.4 - 1, (wide, 1))
        else:
            tensors[f"{2 * n}.weight"] = first
            tensors[f"{2 * n}.bias"] = rng.uniform(-1, 1, out) / np.sqrt(wide)
    return tensors


def model_of(case: Case, scratch: Path) -> Path:
    if "/" in case.name:
        return TOP / f"{case.name}.safetensors"
    plant, network = PLANTS / f"{case.name}.plant", case.network
    if not network:
        return plant
    source, model = scratch / f"{case.name}.weights", scratch / f"{case.name}.safetensors"
    save_tensors(source, random_tensors(network))
    middle, half = np.array(network.middle), np.array(network.half)
    lists = {"input-offset": middle, "input-scale": half, "input-low": middle - half}
    lists |= {"input-high": middle + half, "output-scale": np.array(network.output_scale)}
    options = [f"--{name}={','.join(map(str, values))}" for name, values in lists.items()]
    options += [] if network.kind == "kan" else ["--activation", network.kind]
    run(BUILD / "bin/hrpinnctl", "import", source, "--plant", plant, *options, "-o", model)
    return model


def measure(case: Case, scratch: Path) -> list[float]:
    """Cycles: interpreted, native, native in single steps, and the verifier's bound."""
    model = model_of(case, scratch)
    point = ("--steps", 20, "--state", case.state, "--hold", case.inputs)
    ways = [(), ("--native",), ("--native", "--single")]
    found = [figures(bench(model, *point, *way)) for way in ways]
    return [*(one["cycles"] for one in found), found[0]["worst_cycles"]]


def plant_table(cases: list[Case], scratch: Path) -> str:
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda case: measure(case, scratch), cases))
    rows = []
    for case, cycles in zip(cases, found):
        net = case.network
        shape = f", {net.kind} {'-'.join(map(str, net.widths))}" if net else ""
        rows.append([case.label + shape, *(f"{count:,.0f}" for count in (case.peer, *cycles))])
    means = [
        statistics.geometric_mean(case.peer / cycles[k] for case, cycles in zip(cases, found))
        for k in range(3)
    ]
    rows.append(["*Speed, geometric mean*", "1", *(f"{mean:.2f}" for mean in means), ""])
    return table(["Plant", "Generated C", "Interpreted", "Native", "Single step", "Bound"], rows)


def sections(scratch: Path) -> dict[str, str]:
    return {"plants": plant_table(CASES, scratch), "trained": plant_table(TRAINED, scratch)}
