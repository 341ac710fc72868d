# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Checks of to_casadi(), for a Python that has CasADi. test_python_casadi.py runs each by name."""

import re
import sys
import warnings
from pathlib import Path

import hrpinn
import numpy as np
from numpy.testing import assert_allclose

MODELS = ["quadrotor.plant", "cell.plant", "vehicle.plant", "arm.plant", "emps.safetensors"]
MODELS += ["duffing_kan_small.safetensors", "vdp_mlp_small.safetensors", "silverbox.safetensors"]


def driven(name, backend):
    model = hrpinn.load(f"models/{name}", backend)
    inputs = np.random.default_rng(1).uniform(0.1, 0.5, len(model.inputs))
    return model, model.rollout(model.start + 0.05, inputs, 1)[-1, : len(model.states)], inputs


def rollouts_are_reproduced():
    for name in MODELS:
        for backend, tolerance in ("reference", 1e-9), ("user", 1e-3):
            model, state, inputs = driven(name, backend)
            rows = model.rollout(state, inputs, 100)
            found = np.array(model.to_casadi().mapaccum(100)(state, inputs)).T
            scale = np.abs(rows).max(axis=0)[: len(state)] + 1e-9
            assert_allclose(found / scale, rows[1:, : len(state)] / scale, 0, tolerance, name)


def jacobians_are_those_of_linearize():
    for name in MODELS:
        model, state, inputs = driven(name, "reference")
        linear = model.linearize(state, inputs)
        step = model.to_casadi()
        a, b = step.factory("slopes", ["x", "u"], ["jac:x_next:x", "jac:x_next:u"])(state, inputs)
        assert_allclose(a, linear.A, 1e-7, 1e-9, name)
        assert_allclose(b.full(), linear.B, 1e-7, 1e-9, name)


def delays_parameters_rates_and_outputs():
    lines = ["step 1", "state x", "input u", "parameter c = 3, k = 2 tunable"]
    model = hrpinn.parse("\n".join([*lines, "x' = k * delay(u, 2)", "output y = c * x"]))
    x = model.to_casadi("start")(5, 1)
    for u in 1, 10, 100, 1000:
        x = model.to_casadi(tunable=True)(x, u, 4)
    assert_allclose(float(x[0]), 5 + 4 * (1 + 1 + 1 + 10), 1e-14)
    assert float(model.to_casadi("rates")(x, 0)) == 2 * 100
    assert float(model.to_casadi("outputs")(x, 0)) == 3 * float(x[0])


def a_filter_and_a_bare_network_are_formulas_too():
    model = hrpinn.load("models/duffing_kan_small.safetensors", "reference")
    assert_allclose(model.network().to_casadi()([1, 2]), model.evaluate([1, 2]), 1e-10)
    design = hrpinn.Filter(measure=["x"], noise=0.1, process_noise=0.01)
    filtered = model.with_filter(design)
    samples = [0.5, np.nan, 0.6, 0.7]
    x, step = filtered.to_casadi("start")(filtered.start, samples[0]), filtered.to_casadi()
    for sample in samples:
        x = step(x, sample)
    rows = filtered.rollout(None, samples, 4)
    assert_allclose(x.full()[: len(filtered.states), 0], rows[-1, : len(filtered.states)], 1e-9)


def the_manuals_example_reaches_its_goal():
    page = Path("Documentation/python.rst").read_text()
    blocks = re.findall(r"code-block:: python\n\n((?: {3}.*\n|\n)+)", page)
    names = {}
    exec("if True:\n" + blocks[0] + next(block for block in blocks if "casadi" in block), names)
    assert_allclose(names["m"].rollout([1, 0], names["best"], 100)[-1, :2], 0, atol=1e-6)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]]()
