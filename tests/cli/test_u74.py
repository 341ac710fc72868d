# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Instructions in a step of the module's engine, and the verifier's bound on its cycles."""

import os
import re
import subprocess

import pytest

FAR = ["--state", "9,-7"]


@pytest.fixture(scope="module")
def bench(root):
    built = {}

    def run(model, *options):
        result = subprocess.run(
            ["scripts/u74-bench", "--steps", "20", *options, f"models/{model}"],
            cwd=root,
            env=os.environ | built,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        built["HRPINN_U74_BUILT"] = "1"
        last = result.stdout.splitlines()[-1]
        assert re.fullmatch(r"instructions=\d+ cycles=\d+ ns=\d+ ns_llvm=\d+", last)
        return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", result.stdout)}

    return run


@pytest.mark.parametrize(
    ("model", "options", "most"),
    [
        ("duffing_kan_very_small.safetensors", [], 90),
        ("vdp_kan_deep.safetensors", [], 110),
        ("duffing_kan_very_small.safetensors", ["--layers"], 335),
        ("duffing_kan_deep.safetensors", ["--layers"], 1300),
        ("duffing_mlp_tiny.safetensors", [], 80),
        ("vdp_mlp_large.safetensors", [], 100),
        ("duffing_mlp_tiny.safetensors", ["--layers"], 350),
        ("duffing_mlp_medium.safetensors", ["--layers"], 2200),
        ("pendulum.plant", [], 490),
    ],
)
def test_instructions_in_a_step(bench, model, options, most):
    found = bench(model, *options)
    assert found["instructions"] <= most
    assert found["cycles"] <= found["worst_cycles"]


@pytest.mark.parametrize("model", ["duffing_kan_small", "duffing_kan_deep", "duffing_mlp_large"])
def test_the_bound_holds_outside_the_tables(bench, model):
    found = bench(f"{model}.safetensors", *FAR, "--steps", "6")
    assert found["cycles"] <= found["worst_cycles"]
