# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl linearize, against closed forms and the Riccati recursion."""

import io
import json

import numpy as np
import pytest

PENDULUM = "models/pendulum.plant"
SERVO = "models/servo.plant"
SENSOR = ("--state", "speed=100", "--measure", "speed", "--noise", 0.1, "--process-noise", 0.005)


@pytest.fixture
def linearize(ctl):
    return lambda *args: json.loads(ctl("linearize", *args, "--json").stdout)


def plant(tmp_path, body):
    path = tmp_path / "test.plant"
    path.write_text(f"version 1\nstep 0.1 s\nintegrator euler\n{body}\n")
    return path


def test_pendulum_at_an_angle(linearize):
    report = linearize(PENDULUM, "--state", "1,0.5", "--hold", "2")
    a = np.array([[0, 1], [-19.62 * np.cos(1), -0.2]])
    assert np.allclose(report["continuous"]["A"], a, rtol=1e-12)
    assert np.allclose(report["continuous"]["B"], [[0], [4]], rtol=1e-12)
    assert np.allclose(report["A"], np.eye(2) + a / 100 + a @ a / 20000, atol=1e-3)
    assert report["C"] == [[1, 0], [0, 1]]
    assert report["D"] == [[0], [0]]


def test_step_of_a_trained_network(ctl, linearize):
    model, point = "models/duffing_kan_small.safetensors", np.array([0.7, -0.4])

    def step(state):
        words = ("--state", f"{state[0]},{state[1]}", "--steps", 1, "--backend", "reference")
        summary = ctl("run", model, *words, "--json").stderr
        return np.array(list(json.loads(summary)["last_state"].values()))

    slopes = [(step(point + move) - step(point - move)) / 2e-5 for move in 1e-5 * np.eye(2)]
    assert np.allclose(
        linearize(model, "--state", "0.7,-0.4")["A"], np.transpose(slopes), atol=1e-7
    )


def test_outputs_are_measured_by_default(linearize, tmp_path):
    path = plant(tmp_path, "state x\ninput u, w\nx' = u * w - x\noutput y = x^2 + 3 * w")
    report = linearize(path, "--state", "2", "--hold", "5,7")
    assert np.allclose(report["B"], [[0.7, 0.5]])
    assert (report["C"], report["D"]) == ([[4]], [[0, 3]])


def test_dry_friction_at_rest_has_no_slope(linearize):
    a = linearize("models/axis.plant")["continuous"]["A"]
    assert a[1][1] == pytest.approx(-203.5034 / 95.1089)


def test_empty_tank_has_no_finite_slope(ctl):
    assert "upper has no finite slope" in ctl("linearize", "models/tanks.plant", status=1).stderr
    ctl("linearize", "models/tanks.plant", "--state", "4,4")


def test_gain_is_the_limit_of_the_kalman_filter(linearize):
    report = linearize(
        "models/cartpole.plant", "--measure", "x,angle", "--noise", "0.001,0.02",
        "--process-noise", "v=0.01,rate=0.05",
    )  # fmt: skip
    a, c = np.array(report["A"]), np.array(report["C"])
    q, r, p = np.diag([0, 0.01, 0, 0.05]) ** 2, np.diag([0.001, 0.02]) ** 2, np.eye(4)
    for _ in range(3000):
        s = c @ p @ c.T + r
        gain = p @ c.T @ np.linalg.inv(s)
        p = a @ (p - gain @ s @ gain.T) @ a.T + q
        p = (p + p.T) / 2
    observer = report["observer"]
    assert np.allclose(observer["gain"], gain, rtol=1e-8)
    assert np.allclose(list(observer["scale"].values()), np.sqrt(np.diag(s)), rtol=1e-8)
    poles = np.linalg.eigvals(a @ (np.eye(4) - gain @ c))
    assert observer["slowest_pole"] == pytest.approx(max(abs(poles)))


def test_unmeasured_position_still_gets_a_gain(ctl):
    result = ctl("linearize", "models/axis.plant", "--measure", "velocity", "--json")
    assert "never decays" in result.stderr
    assert 0 < json.loads(result.stdout)["observer"]["gain"][1][0] < 1


def test_unseen_instability_gets_no_gain(ctl, linearize, tmp_path):
    path = plant(tmp_path, "state x, z\nx' = -x\nz' = z")
    assert linearize(path, "--measure", "x")["observer"] is None
    result = ctl("linearize", path, "--measure", "x", "-o", tmp_path / "gain", status=1)
    assert "not measured" in result.stderr
    assert not (tmp_path / "gain").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--measure", "angel"), 'nearest is "angle"'),
        (("--measure", "rate,rate"), "twice"),
        (("--noise", "0"), "no sensor is exact"),
        (("--process-noise", "-1"), "standard deviation"),
        (("--threshold", "3"), "needs --data or --noise"),
    ],
)
def test_bad_usage(ctl, words, message):
    assert message in ctl("linearize", PENDULUM, *words, status=2).stderr


def record(ctl, path, seed, change_at=None):
    """Synthetic data: the servo's own run, with noise, and with more friction from change_at."""
    rng = np.random.default_rng(seed)
    voltage = np.repeat(rng.uniform(4, 8, 30), 50)
    np.savetxt(path, voltage, header="voltage", comments="")
    words = ("--inputs", path, "--state", "speed=80", "--backend", "user", "-q")
    rows = np.loadtxt(io.StringIO(ctl("run", SERVO, *words).stdout), delimiter=",", skiprows=1)
    speed = rows[:, 2] + rng.normal(0, 0.1, len(rows))
    if change_at:
        speed[change_at:] -= 5 * (1 - np.exp(-np.arange(len(rows) - change_at) / 87))
    table = np.column_stack([rows[:, 0], voltage, speed])
    np.savetxt(path, table, "%.9g", ",", header="t,voltage,speed", comments="")
    return path


def test_suggested_threshold_tells_health_from_wear(ctl, linearize, tmp_path):
    gain = tmp_path / "servo.observer"
    healthy = record(ctl, tmp_path / "healthy.csv", 1)
    observer = linearize(SERVO, *SENSOR, "--data", healthy, "-o", gain)["observer"]
    assert observer["scale"]["speed"] == pytest.approx(0.1, rel=0.1)
    assert observer["threshold"] == observer["replay"]["suggested_threshold"]

    def play(data):
        words = ("--observer", gain, "--data", data, "--backend", "user", "--json")
        result = ctl("loop", SERVO, *words, "--period", "50us", "--any-period", "--catch-up", 1e6)
        return json.loads(result.stderr), np.loadtxt(result.stdout.splitlines()[1:], delimiter=",")

    levels = play(healthy)[1][observer["replay"]["settling_rows"] :, 4]
    sustained = np.lib.stride_tricks.sliding_window_view(levels, 10).min(axis=1).max()
    assert observer["replay"]["sustained_level"] == pytest.approx(sustained, rel=1e-5)
    # White noise passes 1.86 ten times in a row once in 1e12.
    assert observer["threshold"] == pytest.approx(max(2 * sustained, 1.86), rel=1e-5)
    assert play(record(ctl, tmp_path / "fresh.csv", 2))[0]["alarms"] == 0
    assert 1000 < play(record(ctl, tmp_path / "worn.csv", 3, 1000))[0]["first_alarm_row"] < 1050


def test_threshold_leaves_room_for_the_models_own_error(ctl, linearize, tmp_path):
    data = record(ctl, tmp_path / "rough.csv", 4, 1400)
    replay = linearize(SERVO, *SENSOR, "--data", data)["observer"]["replay"]
    assert replay["suggested_threshold"] == pytest.approx(2 * replay["sustained_level"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,voltage,speed\n0,1,1\n0.001,1,1\n", "found 2 measurements, expected at least 100"),
        ("t,voltage,speed\n0,1,1\n0.002,1,1\n", "model's step"),
        ("t,voltage,rpm\n0,1,1\n", "speed"),
    ],
)
def test_bad_recording(ctl, tmp_path, text, message):
    (tmp_path / "data.csv").write_text(text)
    result = ctl("linearize", SERVO, *SENSOR, "--data", tmp_path / "data.csv", status=1)
    assert message in result.stderr
