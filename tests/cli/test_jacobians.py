# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Compiled Jacobians, and the predictive controller that is built on them."""

import subprocess

import control_plants as by_hand
import numpy as np
import pytest
from control_plants import table

pytestmark = pytest.mark.filterwarnings("ignore:.*(no trained network|left the range)")


def test_quadrotor_along_a_rollout(hrpinn, root):
    thrust = np.random.default_rng(1).uniform(1, 3, (5, 4))
    start = [0, 0, 1, 2, -1, 0.5, 0.5, -0.5, 0.5, 0.5, 3, -2, 4]
    found = hrpinn.load(root / "models/quadrotor.plant").jacobians(start, thrust)
    assert found.states.shape == (6, 13)
    for k, (x, u) in enumerate(zip(found.states, thrust, strict=False)):
        assert np.allclose(found.states[k + 1], by_hand.quadrotor_step(x, u), atol=1e-13)
        both = by_hand.slopes(lambda z: by_hand.quadrotor_step(z[:13], z[13:]), np.append(x, u))
        assert np.allclose(np.hstack([found.A[k], found.B[k]]), both, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *((f"{name}.plant", 1e-11) for name in ("vehicle", "arm", "cell", "tanks", "heater")),
        *((f"{name}.safetensors", 2e-4) for name in ("vdp_mlp_small", "duffing_kan_small", "emps")),
    ],
)
def test_compiled_equals_linearize(hrpinn, root, name, tolerance):
    model, rng = hrpinn.load(root / "models" / name), np.random.default_rng(2)
    compiled = model.with_jacobians()
    for _ in range(5):
        x = model.start + rng.uniform(0.01, 0.1, len(model.states))
        u = rng.uniform(-1, 1, len(model.inputs))
        wanted = model.linearize(x, u, measure=model.outputs)
        assert wanted.states == compiled.states
        found = compiled.jacobians(wanted.x, u, 1)
        for got, matrix in zip(found[2:], (wanted.A, wanted.B, wanted.C, wanted.D), strict=True):
            assert np.allclose(got[0], matrix, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("x", [-2.0, 0.0, 0.1, 3.0])
@pytest.mark.parametrize("integrator", ["rk4", "implicit", "semi-implicit"])
def test_branch_not_taken_has_no_effect(hrpinn, x, integrator):
    model = hrpinn.parse(
        f"step 1 ms\nintegrator {integrator}\nstate x, v\ninput u\nx' = 0\n"
        "v' = if(x > 0, if(x > 1, log(x - 1), sqrt(x)) * v, u) - min(1 / x^2, 4) * v\n"
    )
    found = model.jacobians([x, 1], [2], 1)
    ahead, behind = (model.rollout([x, 1 + move], [2], 1)[1, 1] for move in (1e-6, -1e-6))
    assert found.A[0, 1, 1] == pytest.approx((ahead - behind) / 2e-6, abs=1e-8)
    assert np.allclose(found.A[0], model.linearize([x, 1], [2]).A, atol=1e-12)


def test_tunable_reaches_the_jacobians(hrpinn):
    model = hrpinn.parse(
        "step 1 s\nstate x\ninput u\nparameter k = 2 tunable, L = 1 in [0, 2] tunable\n"
        "next x = k * x + delay(u, L)"
    ).with_jacobians()
    assert model.jacobians(None, [0], 1).A[0, 0].tolist()[:3] == [2, 1, 0]
    model.set(k=3, L=1.25)
    assert model.jacobians(None, [0], 1).A[0, 0].tolist()[:3] == [3, 0.75, 0.25]


@pytest.fixture
def mpc(ctl, build, tmp_path):
    def run(model, path, *words):
        programs = tmp_path / "plain.program", tmp_path / "jacobians.program"
        ctl("export", model, "-o", programs[0])
        ctl("export", model, "--jacobians", "-o", programs[1])
        text = "".join(" ".join(map(str, point)) + "\n" for point in path)
        command = [build / "examples/mpc", "-u", *map(str, words), *programs]
        result = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        return table(result.stdout)

    return run


def test_mpc_swings_the_pendulum_up(mpc):
    path = [(t, np.pi, 0, 0) for t in (0, 4)]
    found = mpc("models/pendulum.plant", path, "-n200", "-w1,0.02,0.002", "-l-3.5", "-h3.5")
    assert found["error"][0] > 3
    assert found["error"][-15:].max() < 0.05
    assert abs(found["torque"]).max() == 3.5


def test_mpc_flies_a_heavier_quadrotor_along_a_helix(ctl, mpc, tmp_path):
    def point(t):
        place = np.sin(t), 1 - np.cos(t), 0.1 * t
        return t, *place, np.cos(t), np.sin(t), 0.1, 1, *[0] * 6, *[1.84] * 4

    model, heavier = "models/quadrotor.plant", tmp_path / "heavier.program"
    ctl("export", model, "--set", "mass=0.76", "-o", heavier)
    weights = "-w100,100,100,10,10,10,0,1,1,1,0.1,0.1,0.1,1,1,1,1"
    found = mpc(model, map(point, np.arange(0, 5, 0.05)), weights, "-l0.5", "-h2.5", "-p", heavier)
    miss = np.column_stack([found[f"p_{i}"] - point(found["t"])[1 + i] for i in range(3)])
    assert np.linalg.norm(miss, axis=1)[found["t"] > 1].max() < 0.04
    thrust = np.array([found[f"thrust_{i}"] for i in range(4)])
    assert (thrust.min(), thrust.max()) == (0.5, 2.5)
