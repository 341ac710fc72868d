# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Parameters, starting values, vectors, delays and discrete states, from commands and Python."""

import json

import numpy as np
import pytest
from trajectories import rows_of, write_plant

LINES = [
    "step 0.5",
    "state p[2] = [1, 2]",
    "state n = 10",
    "input u[2]",
    "parameter gain[2] = [1, 1] in [0, 5] tunable",
    "parameter count = 1",
    "p' = gain * [delay(u[0], 1.5), u[1]]",
    "next n = n + count",
]
INPUTS = np.array([[k + 1, -k] for k in range(8)], float)
BACKENDS = ["user", "reference"]


def expected(start=(1, 2, 10), gain=(1, 1), count=1, inputs=INPUTS):
    late = np.r_[[inputs[0, 0]] * 3, inputs[:-3, 0]]
    change = np.c_[late * gain[0] / 2, inputs[:, 1] * gain[1] / 2, [count] * len(inputs)]
    return pytest.approx(np.cumsum(np.r_[[start], change[:-1]], axis=0), abs=1e-9)


@pytest.fixture
def plant(tmp_path):
    return write_plant(tmp_path, *LINES)


@pytest.fixture
def run(ctl, tmp_path):
    np.savetxt(tmp_path / "in.csv", INPUTS[:, ::-1], delimiter=",", header="u_1,u_0", comments="")

    def states(model, *options):
        text = ctl("run", model, "--backend=user", "--inputs", tmp_path / "in.csv", *options).stdout
        assert text.startswith("t,p_0,p_1,n\n")
        return np.array(rows_of(text))[:, 1:]

    return states


@pytest.mark.parametrize("backend", BACKENDS)
def test_run(run, plant, backend):
    on = plant, "--backend", backend
    assert run(*on) == expected()
    assert run(*on, "--state", "p_1=7") == expected(start=(1, 7, 10))
    assert run(*on, "--state", "p[0]=3,n=0") == expected(start=(3, 2, 0))
    assert run(*on, "--set", "gain_0=2,gain[1]=3") == expected(gain=(2, 3))
    assert run(*on, "--set", "gain_1=0", "--set", "count=4") == expected(gain=(1, 0), count=4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_delay_lasts_across_chunks(ctl, plant, tmp_path, backend):
    inputs = np.random.default_rng(1).integers(-9, 9, (25000, 2)).astype(float)
    np.savetxt(tmp_path / "long.csv", inputs, "%d", ",", header="u_0,u_1", comments="")
    text = ctl("run", plant, "--backend", backend, "--inputs", tmp_path / "long.csv").stdout
    assert np.array(rows_of(text))[:, 1:] == expected(inputs=inputs)


@pytest.mark.parametrize(
    ("setting", "status", "message"),
    [
        ("gain_0=6", 1, "gain_0"),
        ("cuont=1", 1, "count"),
        ("count", 2, "expected NAME=NUMBER"),
        ("count=nan", 2, "expected NAME=NUMBER"),
        ("count=1,count=2", 2, "twice"),
    ],
)
def test_bad_settings_are_refused(ctl, plant, setting, status, message):
    result = ctl("run", plant, "--backend=user", "--steps=1", "--set", setting, status=status)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("extension", ["plant", "safetensors", "program"])
def test_export_stores_settings(ctl, run, plant, tmp_path, extension):
    copy = tmp_path / f"copy.{extension}"
    ctl("export", plant, "--set", "gain_0=2", "-o", copy)
    assert run(copy) == expected(gain=(2, 1))
    assert run(copy, "--set", "gain_1=4") == expected(gain=(2, 4))


def test_a_program_has_only_its_tunable_parameters(ctl, plant, tmp_path):
    program = tmp_path / "copy.program"
    ctl("export", plant, "-o", program)
    assert json.loads(ctl("info", program, "--json").stdout)["tunable"] == {
        "gain_0": 1,
        "gain_1": 1,
    }
    for command in (
        ["run", "--backend=user", "--steps=1", "--set=count=2"],
        ["export", "--set=gain_0=2", "-o", tmp_path / "other.program"],
    ):
        assert "model's file" in ctl(*command, program, status=1).stderr


def test_info_and_verify(ctl, plant):
    info = json.loads(ctl("info", plant, "--json").stdout)
    assert (info["start"], info["plant"]["discrete"]) == ({"p_0": 1, "p_1": 2, "n": 10}, ["n"])
    assert info["plant"]["parameters"][0].items() >= {"tunable": True, "from": 0, "to": 5}.items()
    assert info["delay_line_samples"] >= 3
    report = json.loads(ctl("verify", plant, "--set", "gain_0=3", "--json").stdout)
    assert (report["steps_compared"], report["passed"]) == (1000, True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_python(hrpinn, plant, backend):
    model = hrpinn.load(plant, backend)
    assert model.rollout(inputs=INPUTS) == expected()
    assert model.rollout({"p": [0, 0]}, {"u": INPUTS}) == expected(start=(0, 0, 10))
    model.set(gain=[2, 3])
    assert model.batch(None, [-INPUTS, INPUTS]).rows[1] == expected(gain=(2, 3))
    model.reset()
    states = [model.start]
    for u in INPUTS[:-1]:
        states.append(model.step(states[-1], u))
        model.set(gain_0=2)
    assert np.array(states) == expected(gain=(2, 3))
