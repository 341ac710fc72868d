# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The extended Kalman filter and hrpinnctl estimate, against a filter written in NumPy."""

import json
import shutil

import control_plants as by_hand
import numpy as np
import pytest
from control_plants import CELL, cell_data, ekf, table, wrapped, write_log
from scipy.optimize import minimize_scalar
from scipy.stats import chi2

pytestmark = pytest.mark.filterwarnings("ignore:.*no trained network")

FIGURES = ("--noise", 0.002, "--process-noise", "1e-6,1e-5,1e-6")
START = ("--state", "soc=0.5", "--state-sd", "soc=0.3")
LAG = "step 0.1 s\nstate x\ninput u\nx' = u - x\n"


@pytest.fixture
def cell(tmp_path):
    (tmp_path / "cell.plant").write_text(CELL)
    return tmp_path / "cell.plant"


def columns(found, *names):
    return np.column_stack([found[name] for name in names])


def with_deviations(*names):
    return (*names, *(f"{name}_sd" for name in names), "nis")


def test_charge_is_found_and_agrees_with_numpy(ctl, cell, tmp_path):
    current, truth, voltage = cell_data(1, 600)
    log = write_log(tmp_path / "log.csv", 1, current=current, voltage=voltage)
    result = ctl("estimate", cell, log, "--measure", "voltage", *FIGURES, *START, "--json")
    found = table(result.stdout)
    assert list(found)[:5] == ["t", "soc", "v1", "v2", "voltage"]
    assert np.array_equal(found["t"], np.arange(600))
    assert abs(found["soc"] - truth[:, 0])[60:].max() < 0.005
    figures = [0.3, 0, 0], [1e-6, 1e-5, 1e-6], [0.002]
    wanted = ekf(by_hand.cell_step, by_hand.cell_voltage, (current, voltage), [0.5, 0, 0], figures)
    got = columns(found, *with_deviations("soc", "v1", "v2"))
    assert np.allclose(got, wanted, rtol=1e-6, atol=1e-9)
    assert json.loads(result.stderr)["alarms"] == 0


def test_iterations_reach_the_most_likely_state(hrpinn):
    model = hrpinn.parse("step 1 s\nstate x\nx' = 0\noutput y = x^3")
    found = model.estimate([8.0], hrpinn.Filter("y", 0.5, 0, [1], 0.5, iterations=16))
    best = minimize_scalar(lambda x: (x - 1) ** 2 + (8 - x**3) ** 2, (1, 3), tol=1e-12).x
    assert found["x"][0] == pytest.approx(best, abs=1e-7)
    assert found["x_sd"][0] == pytest.approx(0.5 / np.hypot(1, 3 * best**2))


def test_normalised_errors_are_chi_square(hrpinn):
    seeds, process, sd = 200, np.array([1e-5, 1e-4, 1e-5]), np.array([0.01, 0.003, 0.003])
    design = hrpinn.Filter(noise=0.002, process_noise=process, state_sd=sd, covariance=True)
    model = hrpinn.parse(CELL).with_filter(design)
    place = {name: k for k, name in enumerate(model.columns)}
    entries = [[place[f"P[{min(i, j)},{max(i, j)}]"] for j in range(3)] for i in range(3)]
    nees, nis = np.zeros(3), 0
    for seed in range(seeds):
        current, truth, voltage = cell_data(seed, 60, process)
        guess = truth[0] + np.random.default_rng(seeds + seed).normal(0, sd)
        rows = model.rollout(guess, np.hstack([current, voltage]))
        nis += rows[:, place["nis"]].sum()
        for k, row in enumerate((0, 20, 59)):
            error = rows[row, 3:6] - truth[row]
            nees[k] += error @ np.linalg.solve(rows[row][entries], error)
    assert np.all(abs(chi2.cdf(nees, 3 * seeds) - 0.5) < 0.499)
    assert abs(chi2.cdf(nis, 60 * seeds) - 0.5) < 0.499


@pytest.mark.parametrize("backend", ["user", "reference"])
def test_spinning_pole_with_sensors_at_two_rates(hrpinn, root, backend):
    rng = np.random.default_rng(2)
    force = rng.normal(0, 2, (300, 1))
    seen = by_hand.simulate(by_hand.cartpole_step, [0, 0, 3, 10], force)[:, [0, 2]]
    seen += rng.normal(0, 0.01, seen.shape)
    seen[:, 1] = wrapped(seen[:, 1])
    seen[np.arange(300) % 7 > 0, 0] = np.nan
    seen[100:120] = np.nan
    figures = [0.1, 0.5, 0.3, 2], [0, 0.01, 0, 0.02], [0.01, 0.01]
    design = hrpinn.Filter("x,angle", figures[2], figures[1], [0, 0, -3, 9], figures[0])
    model = hrpinn.load(root / "models/cartpole.plant", backend)
    got = columns(model.estimate(np.hstack([force, seen]), design), *with_deviations(*model.states))
    wanted = ekf(
        by_hand.cartpole_step, lambda x, _: x[[0, 2]], (force, seen), [0, 0, -3, 9], figures,
        lambda y, predicted: np.array([y[0] - predicted[0], wrapped(y[1] - predicted[1])]),
    )  # fmt: skip
    wanted[:, 2] = wrapped(wanted[:, 2])
    assert np.allclose(got, wanted, rtol=1e-7, atol=1e-9)


def test_attitude_agrees_with_a_multiplicative_filter(hrpinn, root):
    def plus(x, e):
        q = by_hand.qmul(x[6:10], np.array([1, *e[6:9]]))
        return np.concatenate([x[:6] + e[:6], q / np.sqrt(q @ q), x[10:] + e[9:]])

    def minus(x, at):
        turn = by_hand.qmul(by_hand.conj(at[6:10]), x[6:10])
        return np.concatenate([x[:6] - at[:6], turn[1:] * np.sign(turn[0].real), x[10:] - at[10:]])

    rng = np.random.default_rng(3)
    thrust = rng.uniform(1.7, 2, (40, 4))
    x = np.array([0, 0, 1, 1, 0, 0, 0.6, 0, 0.8, 0, 3, -2, 5.0])
    truth = by_hand.simulate(by_hand.quadrotor_step, plus(x, rng.normal(0, 0.05, 12)), thrust)
    seen = np.array([plus(state, rng.normal(0, 0.01, 12)) for state in truth])
    seen[::2, 6:10] *= -1
    model = hrpinn.load(root / "models/quadrotor.plant")
    data = np.hstack([thrust, seen[:, :3], seen[:, 6:10]])
    found = model.estimate(data, hrpinn.Filter("p,q", 0.01, 0.001, x, 0.05))

    p, h = np.eye(12) * 0.05**2, np.eye(12)[[0, 1, 2, 6, 7, 8]]
    for u, y, got in zip(thrust, seen, columns(found, *model.states), strict=True):
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + np.eye(6) * 0.01**2)
        x, p = plus(x, gain @ h @ minus(y, x)), p - gain @ h @ p
        assert np.allclose(got, x, atol=1e-9)
        after = by_hand.quadrotor_step(x, u)
        f = by_hand.slopes(
            lambda e, x=x, u=u, at=after: minus(by_hand.quadrotor_step(plus(x, e), u), at),
            np.zeros(12),
        )
        x, p = after, f @ p @ f.T + np.eye(12) * 0.001**2


def test_parameter_is_estimated_as_a_state(ctl, cell, tmp_path):
    current, _, voltage = cell_data(4, 400)
    log = write_log(tmp_path / "log.csv", 1, current=current, voltage=voltage)
    words = ("--estimate", "R0", "--set", "R0=0.05", "--state", "0.79,0,0")
    found = table(ctl("estimate", cell, log, *FIGURES, *words, "--state-sd", "soc=0.02").stdout)
    wanted = ekf(
        lambda x, u: np.array([*by_hand.cell_step(x[:3], u), x[3]]),
        lambda x, u: by_hand.cell_voltage(x, u) + (x[3] - 0.07) * u[0],
        (current, voltage), [0.79, 0, 0, 0.05],
        ([0.02, 0, 0, 0.025], [1e-6, 1e-5, 1e-6, 0], [0.002]),
    )  # fmt: skip
    got = columns(found, *with_deviations("soc", "v1", "v2", "R0"))
    assert np.allclose(got, wanted, rtol=1e-6, atol=1e-9)
    assert found["R0"][-1] == pytest.approx(0.07, abs=3 * found["R0_sd"][-1])


def test_estimate_at_a_bound_can_leave_it(hrpinn):
    model = hrpinn.parse("step 1 s\nstate x in [0, 1]\ninput u\nx' = u")
    data = np.column_stack([np.full(20, 0.01), 0.5 + 0.01 * np.arange(20)])
    data[:5, 1] = np.nan
    found = model.estimate(data, hrpinn.Filter("x", 0.01, 0, [1], 0.3))
    assert found["x"][:5].tolist() == [1] * 5
    assert found["x"][-1] == pytest.approx(0.69, abs=1e-3)


@pytest.mark.parametrize("line", ["x' = delay(u, 0.25) - x", "inputs interpolated\nx' = u - x"])
def test_exact_samples_leave_no_innovation(hrpinn, line):
    model = hrpinn.parse(f"step 0.1 s\nstate x = 2\ninput u\n{line}")
    u = np.random.default_rng(5).normal(size=(50, 1))
    x = model.rollout(None, u)
    found = model.estimate(np.hstack([u, x]), hrpinn.Filter("x", 0.1, 0.1))
    assert abs(found["x_innovation"]).max() < 1e-12
    assert np.allclose(found["x"], x[:, 0], atol=1e-12)


def test_gate_drops_outliers_but_follows_a_lasting_jump(hrpinn):
    model, design = hrpinn.parse(LAG), hrpinn.Filter("x", 0.1, 0.05, [0], 0.1, gate=5)
    clean = np.column_stack([np.zeros(100), np.random.default_rng(6).normal(0, 0.1, 100)])
    clean[60:, 1] += 8
    spoilt, missing = clean.copy(), clean.copy()
    spoilt[[10, 30, 31], 1], missing[[10, 30, 31], 1] = 1e6, np.nan
    found = model.estimate(spoilt, design)
    assert np.array_equal(found["x"], model.estimate(missing, design)["x"])
    assert abs(found["x"][:70]).max() < 0.3
    assert found["x"][72] > 3
    assert np.flatnonzero(found["alarm"])[0] == 69


def test_covariance_stays_positive_when_it_is_thin(hrpinn):
    model = hrpinn.parse(
        "step 0.1 s\nstate a, b, c\na' = b\nb' = c\nc' = 0\noutput y = a + 1e-3 * b + 1e-6 * c"
    )
    design = hrpinn.Filter(noise=1e-6, process_noise=0, state_sd=1e5, covariance=True)
    found = model.estimate(np.zeros(20000), design)
    p = np.array([[found[f"P[{min(i, j)},{max(i, j)}]"] for j in range(3)] for i in range(3)]).T
    sd = np.sqrt(np.einsum("kii->ki", p))
    assert np.linalg.eigvalsh(p / sd[:, :, None] / sd[:, None, :]).min() > 0


def test_gaps_empty_cells_and_blocks(ctl, hrpinn, tmp_path):
    (tmp_path / "lag.plant").write_text(LAG)
    rng = np.random.default_rng(7)
    u, x = np.repeat(rng.normal(size=4100), 10), rng.normal(0, 1, 41000)
    x[rng.random(len(x)) < 0.1] = np.nan
    dropped = (np.arange(len(x)) % 10 > 6) & (np.arange(len(x)) < 40990)
    x[dropped] = np.nan
    sparse = np.where(np.arange(len(x)) % 10 == 2, np.nan, u)
    lines = write_log(tmp_path / "log.csv", 0.1, u=sparse, x=x).read_text().splitlines(True)
    (tmp_path / "log.csv").write_text(lines[0] + "".join(np.array(lines[1:])[~dropped]))
    words = ("--noise", 1, "--process-noise", 0.3, "--state-sd", 1)
    found = table(ctl("estimate", tmp_path / "lag.plant", tmp_path / "log.csv", *words).stdout)
    wanted = hrpinn.parse(LAG).estimate({"u": u, "x": x}, hrpinn.Filter("x", 1, 0.3, None, 1))
    assert np.allclose(found["t"], 0.1 * np.flatnonzero(~dropped))
    assert np.allclose(found["x"], wanted["x"][~dropped], atol=1e-9)


def test_noise_figures_are_found_from_data(ctl, tmp_path):
    (tmp_path / "lag.plant").write_text(LAG)
    rng = np.random.default_rng(8)
    u = rng.normal(size=(4000, 1))
    step = by_hand.rk4(lambda x, u: u - x, 0.1)
    x = by_hand.simulate(step, [0], u, rng.normal(0, 0.004, (4000, 1)))
    log = write_log(tmp_path / "log.csv", 0.1, u=u, x=x + rng.normal(0, 0.02, x.shape))
    summary = json.loads(ctl("estimate", tmp_path / "lag.plant", log, "--tune", "--json").stderr)
    assert float(summary["noise"].removeprefix("x=")) == pytest.approx(0.02, rel=0.06)
    assert float(summary["process_noise"].removeprefix("x=")) == pytest.approx(0.004, rel=0.2)
    assert summary["mean_nis_per_sample"] == pytest.approx(1, abs=0.05)


def test_divergence_is_a_fault_after_the_rows_so_far(ctl, tmp_path):
    (tmp_path / "lag.plant").write_text(LAG)
    log = write_log(tmp_path / "log.csv", 0.1, u=np.zeros(99), x=50.0 * (np.arange(99) >= 40))
    words = ("--noise", 0.01, "--process-noise", 1e-5)
    result = ctl("estimate", tmp_path / "lag.plant", log, *words, status=1)
    assert "diverged at t = 6.4 s" in result.stderr
    assert len(table(result.stdout)["t"]) == 64


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
def test_plot_names_each_state(ctl, cell, tmp_path):
    current, _, voltage = cell_data(9, 100)
    log = write_log(tmp_path / "log.csv", 1, current=current, voltage=voltage)
    ctl("estimate", cell, log, *FIGURES, *START, "--plot", tmp_path / "run.svg")
    picture = (tmp_path / "run.svg").read_text()
    assert all(f">{name}<" in picture for name in ("soc", "v1", "v2", "voltage", "nis"))


@pytest.mark.parametrize(
    ("text", "design", "message"),
    [
        ("state x, v\ninput f\nx' = v\nv' = f", {"measure": "v"}, "x is not observable"),
        ("state a, b\na' = -a\nb' = b", {"measure": "a"}, "b is not observable"),
        ("state a, b\ninput u\na' = u\nb' = u\noutput y = a + 2 * b", {}, "[ab] is not observable"),
        (
            "state x\ninput u\nparameter k = 1, m = 2\nx' = k / m * u - x",
            {"estimate": "k,m"},
            "[km] is not observable",
        ),
        ("state q quaternion\nq' = 0 * q", {"measure": "q_1"}, "q_1 is part of a quaternion"),
        ("state a, b\na' = 0\nb' = -b\noutput y = a + b", {}, "since y mixes b with others"),
        ("state x\nx' = -x", {"measure": "y"}, 'nearest is "x"'),
        ("state x\nx' = -x", {"state_sd": -1}, "deviation of x"),
    ],
)
def test_bad_design_names_the_signal(hrpinn, text, design, message):
    with pytest.raises(hrpinn.Error, match=message):
        hrpinn.parse(f"step 0.01 s\n{text}").with_filter(hrpinn.Filter(noise=0.1, **design))


def test_clocks_and_dead_reckoning_are_allowed(hrpinn):
    model = hrpinn.parse("step 0.1 s\nstate x, v, age\nx' = v\nv' = 0\nage' = 1")
    design = hrpinn.Filter("v", 0.1, {"v": 0.01}, None, {"v": 10}, dead_reckon="x")
    found = model.estimate(np.full(101, 2.0), design)
    assert found["x"][-1] == pytest.approx(20, abs=0.01)
    assert found["x_sd"][-1] > found["x_sd"][10] > 0
    assert (found["age"][-1], found["age_sd"][-1]) == (pytest.approx(10), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,current,voltage\n0,1,3.8\n0.4,1,3.8\n", "whole number of the model's steps"),
        ("t,current,voltage\n0,1,3.8\n0,1,3.8\n", "line 3"),
        ("t,current,voltage\n0,,3.8\n1,1,3.8\n", "no value of current"),
        ("t,current,voltage\n0,1,\n1,1,\n", "no sample of voltage"),
        ("t,current,volts\n0,1,3.8\n", "voltage"),
        ("t,current,voltage\n0,1,3.8\n1e8,1,3.8\n", "a gap of"),
    ],
)
def test_bad_recording(ctl, cell, tmp_path, text, message):
    (tmp_path / "log.csv").write_text(text)
    words = (*FIGURES, *START)
    assert message in ctl("estimate", cell, tmp_path / "log.csv", *words, status=1).stderr
