# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Regulators against SciPy's Riccati solver, and closed loops against loops written in NumPy."""

import json

import checkpoints
import control_plants as by_hand
import numpy as np
import pytest
from control_plants import table
from scipy.linalg import solve_discrete_are

pytestmark = pytest.mark.filterwarnings("ignore:.*no trained network")

CARTPOLE = "models/cartpole.plant"
SERVO = "models/servo.plant"
PI = "models/speed_pi.plant"
SENSORS = ("--measure", "x,angle", "--noise", 0.001, "--process-noise", "v=0.002,rate=0.01")


@pytest.fixture
def run(ctl):
    return lambda *words: table(ctl("run", *words, "--backend", "user", "-q").stdout)


def riccati_gain(a, b, q, r):
    x = solve_discrete_are(a, b, np.diag(q), np.diag(r))
    return np.linalg.solve(np.diag(r) + b.T @ x @ b, b.T @ x @ a)


def upright():
    both = by_hand.slopes(lambda z: by_hand.cartpole_step(z[:4], z[4:]), np.zeros(5))
    return both[:, :4], both[:, 4:]


def test_gain_with_integral_action(ctl):
    words = ("--state-weight", "10,1,100,1", "--input-weight", 0.1, "--integral", "x=5", "--json")
    regulator = json.loads(ctl("linearize", CARTPOLE, *words).stdout)["regulator"]
    a, b = upright()
    a = np.block([[a, np.zeros((4, 1))], [0.01, 0, 0, 0, 1]])
    b = np.vstack([b, 0])
    gain = riccati_gain(a, b, [10, 1, 100, 1, 5], [0.1])
    assert regulator["errors"] == ["x", "v", "angle", "rate", "x_integral"]
    assert np.allclose(regulator["gain"], gain, rtol=1e-8)
    assert regulator["slowest_pole"] == pytest.approx(max(abs(np.linalg.eigvals(a - b @ gain))))


def test_kalman_gain_is_the_dual(hrpinn, root):
    found = hrpinn.load(root / CARTPOLE).kalman(measure="x,angle", noise=0.01, process_noise=0.002)
    a, c = upright()[0], np.eye(4)[[0, 2]]
    assert np.allclose((a @ found.gain).T, riccati_gain(a.T, c.T, [4e-6] * 4, [1e-4] * 2))


def test_quadrotor_is_trimmed_and_flies_to_its_set_point(hrpinn, root):
    model = hrpinn.load(root / "models/quadrotor.plant")
    regulator = model.lqr(track="p", state_weight={"p": 10}, low=0, high=4)
    assert np.allclose(regulator.linear.u, 0.75 * 9.81 / 4)
    point = np.append(regulator.linear.x, regulator.linear.u)
    both = by_hand.slopes(lambda z: by_hand.quadrotor_step(z[:13], z[13:]), point)
    both = np.delete(np.delete(both, 6, 0), 6, 1)
    gain = riccati_gain(both[:, :12], both[:, 12:], [10] * 3 + [1] * 9, [1] * 4)
    assert np.allclose(regulator.K, gain, atol=1e-7)
    rows = model.closed_loop(regulator).rollout({"q": [-0.8, 0, 0, 0.6]}, [1, -1, 0.5], 12000)
    assert np.allclose(rows[-1, :10], [1, -1, 0.5, 0, 0, 0, -1, 0, 0, 0], atol=0.01)


def test_regulator_allows_for_dead_time_and_does_not_wind_up(hrpinn, root):
    model = hrpinn.load(root / "models/heater.plant")
    regulator = model.lqr(
        {"T": 40}, state_weight=100, track="T", integral_weight=0.1, low=0, high=100
    )
    with model.copy() as weaker:
        weaker.set(K=0.45)
        loop = model.closed_loop(regulator, plant=weaker)
    rows = loop.rollout(None, [55], 1000)
    assert rows[-1, 1] == pytest.approx(55, abs=1e-6)
    assert rows[:, 1].max() < 56
    assert rows[:, loop.columns.index("Q")].max() == 100


def test_integral_of_an_output_that_feeds_through(hrpinn):
    model = hrpinn.parse(
        "step 1 s\nstate x\ninput u, load\nx' = u - x\noutput y = x + 5 * u + load"
    )
    regulator = model.lqr(command="u", track="y", integral_weight=1e4)
    rows = model.closed_loop(regulator).rollout(None, {"load": 2, "y_target": 8}, 60)
    assert rows[-1, :3] == pytest.approx([1, 8, 1])


def test_state_without_weight_may_drift(hrpinn):
    model = hrpinn.parse("step 0.1 s\nstate x, v\ninput f\nx' = v\nv' = f - 0.1 * v^2")
    regulator = model.lqr({"v": 10}, state_weight={"x": 0})
    assert (regulator.errors, regulator.linear.u[0]) == (("v",), pytest.approx(10))
    with pytest.raises(hrpinn.Error, match="x keeps changing"):
        model.lqr({"v": 10})


@pytest.mark.parametrize(
    ("text", "design", "message"),
    [
        ("state a, b\ninput u\na' = u\nb' = b", {}, "b is not controllable"),
        ("state a, b\ninput u\na' = 3 * a + u\nb' = 3 * b + 2 * u", {}, "[ab] is not controllable"),
        ("state a, b\ninput u\na' = u\nb' = b", {"state_weight": [1, 0]}, "b is unstable"),
        ("state x, v\ninput u\nx' = v\nv' = u", {"track": "v"}, "holds v at a set point"),
        ("state x\ninput u\nx' = u - x", {"state": [2], "high": 1}, "needs u = 2"),
        ("state x\nx' = -x", {}, "no input"),
    ],
)
def test_bad_design_names_the_signal(hrpinn, text, design, message):
    with pytest.raises(hrpinn.Error, match=message):
        hrpinn.parse(f"step 0.01 s\n{text}").lqr(**design)


def test_commands_come_from_the_present_state(run):
    found = run(
        SERVO, "--controller", PI, "--hold", "target=100", "--steps", 300, "--set", "kp=0.2"
    )
    assert list(found) == ["t", "current", "speed", "voltage", "integral"]

    def rate(x, u):
        friction = 0.0002 * x[1] + 0.004 * np.tanh(x[1] / 0.5)
        return np.array([(u - 1.2 * x[0] - 0.05 * x[1]) / 0.004, (0.05 * x[0] - friction) / 0.0002])

    x, integral = np.zeros(2), 0
    for row in np.column_stack(list(found.values()))[:, 1:]:
        voltage = np.clip(0.2 * (100 - x[1]) + integral, -12, 12)
        assert np.allclose(row, [*x, voltage, integral], atol=1e-9)
        integral = np.clip(integral + 0.002 * (100 - x[1]), -12, 12)
        x = by_hand.rk4(rate, 0.001)(x, voltage)


def test_filter_in_the_loop_takes_commands_as_known(ctl, run, tmp_path):
    words = ("--controller", tmp_path / "lqr.plant")
    ctl("linearize", CARTPOLE, *words, "--track", "x")
    words += (*SENSORS, "--state-sd", 0.1, "--true-set", "pole_mass=0.13", "--state", "angle=0.1")
    found = run(CARTPOLE, *words, "--hold", "x_target=0.5", "--steps", 1000)
    force, truth = found["force"][:, None], np.column_stack(list(found.values())[1:5])
    heavier = by_hand.rk4(lambda x, u: by_hand.cartpole_rate(x, u, 0.13), 0.01)
    assert np.allclose(heavier(truth.T, force.T).T[:-1], truth[1:], atol=1e-12)
    wanted = by_hand.ekf(
        by_hand.cartpole_step, lambda x, _: x[[0, 2]], (force[:200], truth[:200, [0, 2]]),
        np.zeros(4), ([0.1] * 4, [0, 0.002, 0, 0.01], [0.001] * 2),
    )[:, :4]  # fmt: skip
    gain = riccati_gain(*upright(), [1] * 4, [1])
    assert np.allclose(force[:200], ([0.5, 0, 0, 0] - wanted) @ gain.T, atol=1e-6)
    assert np.allclose(truth[-1], [0.5, 0, 0, 0], atol=0.002)


def test_sensor_noise_is_white_gaussian_and_seeded(hrpinn):
    model = hrpinn.parse("step 1 s\nstate a, b\ninput u, w\na' = 0\nb' = 0")
    echo = "step 1 s\ninput a, b\noutput w = b\noutput u = a"

    def noise(seed):
        loop = model.closed_loop(echo, sensor_noise=[1, 3], seed=seed)
        return loop.rollout(None, None, 100000)[:, 2:] / [1, 3]

    z = noise(1)
    moments = [(z**power).mean(axis=0) for power in (1, 2, 4)]
    assert np.allclose(moments, [[0], [1], [3]], atol=0.015, rtol=0.03)
    assert np.allclose(np.corrcoef([*z[1:].T, *z[:-1].T]), np.eye(4), atol=0.015)
    assert np.array_equal(z, noise(1))
    assert not np.array_equal(z, noise(2))


def test_imported_policy_drives_a_trained_model(ctl, hrpinn, root, run, tmp_path):
    rng, model = np.random.default_rng(1), root / "models/emps.safetensors"
    plant = hrpinn.load(model, "reference")
    first, second = rng.normal(size=(5, 3)).astype("f4"), rng.normal(size=(1, 5)).astype("f4")
    checkpoints.save(tmp_path / "net.safetensors", {"0.weight": first, "2.weight": second})
    names = ("--input-names", ",".join(("goal", *plant.states[::-1])))
    words = (*names, "--output-names", plant.inputs[0], "--activation", "tanh", "--no-scaling")
    ctl("import", tmp_path / "net.safetensors", *words, "-o", tmp_path / "policy.safetensors")
    words = ("--controller", tmp_path / "policy.safetensors", "--hold", "goal=0.3")
    found = run(model, *words, "--state", "0.1,0.05", "--steps", 50)
    x = np.column_stack([found[name] for name in plant.states])
    command = found[plant.inputs[0]]
    seen = np.column_stack([np.full(51, 0.3), x[:, ::-1]])
    assert np.allclose(command, (np.tanh(seen @ first.T) @ second.T)[:, 0], atol=1e-4)
    assert np.allclose(x, plant.rollout(x[0], command, check=False)[:, :2], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step 1 ms\ninput speed\noutput volts = -speed", "output volts"),
        ("step 2 ms\ninput speed\noutput voltage = -speed", "a step of 0.002 s"),
        ("step 1 ms\nstate n\nnext n = n", "no output"),
    ],
)
def test_controller_that_does_not_fit(ctl, tmp_path, text, message):
    (tmp_path / "law.plant").write_text(text)
    words = ("--controller", tmp_path / "law.plant", "--steps", 1, "--backend", "user")
    assert message in ctl("run", SERVO, *words, status=1).stderr
