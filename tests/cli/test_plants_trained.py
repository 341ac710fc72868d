# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Training finds the parameters of plants that use the whole language, from synthetic runs."""

import json

import numpy as np
import pytest
from trajectories import rows_of

STEPS = np.arange(400)[:, None]
WAVES = np.sin(STEPS * [0.031, 0.052, 0.017, 0.083] + np.arange(4))
MOTOR = """step 0.01
integrator implicit
state i = 0, w = 0, n = 0
input u
parameter R = 2 in [0, inf] trainable, g = 0.1 trainable
i' = (u - n - R * i - 0.05 * w) / 2e-5
w' = (0.05 * i - 0.01 * atan(w)) / 1e-3
next n = if(w > 0, g * w, 0)
"""
CASES = {
    "quadrotor": (
        "thrust_0,thrust_1,thrust_2,thrust_3",
        2 + 0.1 * WAVES,
        {"mass": (0.75, 0.9), "J_0": (0.0025, 0.003)},
    ),
    "cell": (
        "current,celsius",
        np.sign(WAVES[:, :2]) * [8, 5] + [-12, 20],
        {"ocv_2": (3.7, 3.6), "R1": (0.02, 0.03)},
    ),
    "heater": ("Q", 50 * (WAVES[:, 3:] > 0), {"L": (8, 13.5), "Ta": (20, 22)}),
    "motor": ("u", 6 * WAVES[:, :1], {"R": (2, 3), "g": (0.1, 0.05)}),
}


@pytest.mark.parametrize("name", CASES)
def test_parameters_are_found_and_stored(ctl, root, tmp_path, name):
    header, inputs, changes = CASES[name]
    plant, data, model = (tmp_path / file for file in ("p.plant", "d.csv", "m.safetensors"))
    text = MOTOR if name == "motor" else (root / "models" / f"{name}.plant").read_text()
    plant.write_text(text)
    np.savetxt(data, inputs, delimiter=",", header=header, comments="")
    run = ctl("run", plant, "--backend", "user", "--inputs", data).stdout
    rows = np.array(rows_of(run))
    measured = rows + np.random.default_rng(0).normal(size=rows.shape) * rows.std(0) * 1e-4
    measured[:, 0] = rows[:, 0]
    if name == "quadrotor":
        measured[150:, 7:11] *= -1  # the same attitude
    header = f"{run.splitlines()[0]},{header}"
    np.savetxt(data, np.c_[measured, inputs], delimiter=",", header=header, comments="")

    for true, guess in changes.values():
        old = next(f"{a}{true}{b}" for a, b in ("  ", " ]", "[,") if f"{a}{true}{b}" in text)
        text = text.replace(old, f"{old[0]}{guess}{old[-1]}", 1)
    plant.write_text(text)
    start = json.loads(ctl("info", plant, "--json").stdout)["plant"]["parameters"]
    options = ["--physics-only", "--threads", 1, "--json", "-o", model]
    found = json.loads(ctl("train", plant, data, *options).stdout)["parameters"]
    for key, (true, guess) in changes.items():
        assert {row["name"]: row["value"] for row in start}[key] == pytest.approx(guess)
        assert found[key] == pytest.approx(true, 2e-3)

    plant.write_text(ctl("export", model, "--format", "plant").stdout)
    np.savetxt(data, inputs, delimiter=",", header=CASES[name][0], comments="")
    again = np.array(rows_of(ctl("run", plant, "--backend", "user", "--inputs", data).stdout))
    assert (abs(again - rows).max(0) <= 0.01 * abs(rows).max(0)).all()
