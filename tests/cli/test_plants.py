# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Described plants, compiled and stepped, against what mathematics says they do."""

import json
import math

import pytest
from trajectories import rows_of, write_plant

BACKENDS = ["user", "reference"]
INTEGRATORS = ["rk4", "heun", "euler", "semi-implicit"]


@pytest.fixture
def roll(ctl, tmp_path):
    def run(lines, *options, backend="user"):
        plant = write_plant(tmp_path, *lines)
        return rows_of(ctl("run", plant, "--backend", backend, *options).stdout)

    return run


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("integrator", "order", "steps"),
    [("rk4", 4, 8), ("heun", 2, 64), ("euler", 1, 256), ("semi-implicit", 1, 256)],
)
def test_integrator_converges_at_its_order(roll, backend, integrator, order, steps):
    def error(steps):
        lines = [f"step 2 / {steps}", f"integrator {integrator}", "state x, v", "x' = v", "v' = -x"]
        t, x, v = roll(lines, "--state", "1,0", "--steps", steps, backend=backend)[-1]
        assert t == 2
        return math.hypot(x - math.cos(2), v + math.sin(2))

    assert math.log2(error(steps) / error(2 * steps)) == pytest.approx(order, abs=0.05)


@pytest.mark.parametrize("backend", BACKENDS)
def test_rk4_keeps_its_order_on_a_nonlinear_plant_through_substeps(roll, backend):
    def error(substeps):
        lines = ["step 1", f"substeps {substeps}", "state x", "x' = x * (1 - x)"]
        x = roll(lines, "--state", "0.1", "--steps", 3, backend=backend)[-1][1]
        return abs(x - 1 / (1 + 9 * math.exp(-3)))

    assert math.log2(error(2) / error(4)) == pytest.approx(4, abs=0.25)


def test_semi_implicit_euler_keeps_an_oscillators_energy(roll):
    lines = ["step 0.1", "integrator semi-implicit", "state x, v", "x' = v", "v' = -x"]
    rows = roll(lines, "--state", "1,0", "--steps", 100000, "--every", 997)
    assert all(abs(x * x + v * v - 1) < 0.06 for _, x, v in rows)


@pytest.mark.parametrize(
    ("limit", "integrator", "rate"), [("wraps", "rk4", 104.72), ("", "euler", 104.72)]
)
def test_shaft_angle_is_right_after_a_day(ctl, tmp_path, limit, integrator, rate):
    lines = ["step 1 ms", f"integrator {integrator}", f"state angle {limit}", "state rate"]
    plant = write_plant(tmp_path, *lines, "angle' = rate", "rate' = 0")
    steps = 24 * 3600 * 1000
    options = ["--state", f"0,{rate}", "--steps", steps, "--every", steps, "--json"]
    result = ctl("run", plant, "--backend", "user", *options)
    error = json.loads(result.stderr)["last_state"]["angle"] - rate * 86400
    assert rows_of(result.stdout)[-1][0] == 86400
    assert abs(math.remainder(error, math.tau) if limit else error) < (1e-6 if limit else 0.05)


def test_sine_of_an_angle_that_a_float_cannot_resolve(roll):
    lines = ["step 1 ms", "state angle", "angle' = 100", "output y = sin(angle)"]
    found = [row[2] for row in roll(lines, "--state", 8640000.3, "--steps", 9)]
    assert found == pytest.approx([math.sin(8640000.3 + k / 10) for k in range(10)], abs=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_limits_hold(roll, backend, integrator):
    lines = ["step 0.25", f"integrator {integrator}", "state level in [0, 2], turn wraps [0, 1]"]
    lines += ["state full in [-inf, 1]", "level' = -sqrt(level) - 0.1", "turn' = -1.5", "full' = 1"]
    rows = roll(lines, "--state", "1,0,0", "--steps", 16, backend=backend)
    assert rows[-1][1] == 0
    assert [row[2] for row in rows] == pytest.approx([-0.375 * k % 1 for k in range(17)], abs=1e-6)
    assert [row[3] for row in rows] == pytest.approx([min(0.25 * k, 1) for k in range(17)])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("expression", "function", "low", "high"),
    [
        ("sin(u)", math.sin, -100, 100),
        ("cos(u)", math.cos, -100, 100),
        ("tanh(u)", math.tanh, -20, 20),
        ("exp(u)", math.exp, -30, 30),
        ("log(u)", math.log, 1e-6, 50),
        ("sqrt(u)", math.sqrt, 0, 50),
        ("sign(u) * abs(u)^1.5", lambda u: math.copysign(abs(u) ** 1.5, u), -8, 8),
        ("u^3 - u^2 + u^0", lambda u: u**3 - u**2 + 1, -4, 4),
        ("u^-2 + 2^u + u^u", lambda u: u**-2 + 2**u + u**u, 0.25, 4),
        ("min(u, 1) / max(u, 2)", lambda u: min(u, 1) / max(u, 2), -4, 4),
    ],
)
def test_functions(roll, tmp_path, backend, expression, function, low, high):
    points = [low + (high - low) * k / 256 for k in range(257)]
    (tmp_path / "u.csv").write_text("u\n" + "\n".join(map(str, points)))
    lines = ["step 1", "state x", "input u", "x' = 0", f"output y = {expression}"]
    rows = roll(lines, "--inputs", tmp_path / "u.csv", backend=backend)
    assert [row[2] for row in rows] == pytest.approx(list(map(function, points)), 1e-5, 1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("mode", "expected"), [("held", [0, 0, 2, 6]), ("interpolated", [0, 1, 4, 9])]
)
def test_inputs_between_samples(roll, tmp_path, backend, mode, expected):
    (tmp_path / "u.csv").write_text("u\n0\n2\n4\n6\n")
    lines = ["step 1", f"inputs {mode}", "substeps 3", "state x", "input u", "x' = u"]
    rows = roll([*lines, "output y = x + u"], "--inputs", tmp_path / "u.csv", backend=backend)
    assert [row[1] for row in rows] == pytest.approx(expected)
    assert [row[2] - row[1] for row in rows] == pytest.approx([0, 2, 4, 6])


def test_largest_plant(roll):
    lines = ["step 0.01", *(f"state x{i}" for i in range(32)), *(f"input u{i}" for i in range(16))]
    lines += [f"x{i}' = u{i % 16} - x{i}" for i in range(32)]
    last = roll(lines, "--hold", ",".join(map(str, range(16))), "--steps", 100)[-1]
    assert last[1:] == pytest.approx([i % 16 * (1 - math.exp(-1)) for i in range(32)], 1e-6)


@pytest.mark.parametrize("name", ["duffing", "vdp", "pendulum", "cartpole", "axis", "tanks"])
def test_shipped_plant_agrees_with_the_reference(ctl, name):
    assert json.loads(ctl("verify", f"models/{name}.plant", "--json").stdout)["passed"]


def test_stored_sample_agrees_with_the_reference(ctl):
    assert json.loads(ctl("verify", "tests/fuzz/plant/version1.plant", "--json").stdout)["passed"]


def test_cart_pole_keeps_energy_and_momentum(ctl):
    options = ["--backend", "user", "--state", "angle=0.5", "--hold", "0", "--steps", 500]
    for _, _, v, angle, rate in rows_of(ctl("run", "models/cartpole.plant", *options).stdout):
        across, up = v + 0.5 * rate * math.cos(angle), -0.5 * rate * math.sin(angle)
        energy = v * v / 2 + 0.05 * (across**2 + up**2) + 0.981 * 0.5 * math.cos(angle)
        assert energy == pytest.approx(0.981 * 0.5 * math.cos(0.5), abs=1e-4)
        assert v + 0.1 * across == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("integrator", "changes"), [("euler", True), ("rk4", False)])
def test_verify_says_when_the_step_is_too_long(ctl, tmp_path, integrator, changes):
    lines = ["step 0.05", f"integrator {integrator}", "state x, v", "x' = v", "v' = -x"]
    result = ctl("verify", write_plant(tmp_path, *lines), "--json")
    assert json.loads(result.stdout)["halving_changes_trajectory"] == changes
    assert ("halving the step changes the trajectory" in result.stderr) == changes


def test_mistake_is_reported_with_its_place(ctl, tmp_path):
    plant = write_plant(tmp_path, "step 1", "state speed", "speed' = -sped")
    result = ctl("run", plant, "--backend", "user", "--steps", 1, status=1)
    assert f"{plant}:3:11: unknown name 'sped'" in result.stderr
    assert "'speed'" in result.stderr
    assert not result.stdout
