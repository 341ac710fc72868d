# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Identification from imperfect recordings, and what train and score say of the result."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
from scipy.signal import lfilter

HEATER = """step 1 s
input Q
parameter K = 0.5 trainable, tauH = 40 trainable, tauS = 6 trainable, Ta = 20 trainable
state H, T
H' = (K * Q + Ta - H) / tauH
T' = (H - T) / tauS
"""
TRUTH = {"K": 0.6, "tauH": 60, "tauS": 10, "Ta": 21}
LAG = "step 0.1 s\nstate x\ninput u\n{}\n"
ROWS = 600


def steps(seed, low=-1.0, high=1.0, rows=ROWS, dwell=30):
    return np.repeat(np.random.default_rng(seed).uniform(low, high, rows // dwell), dwell)


def noise(size, rows=ROWS, seed=0):
    return np.random.default_rng(100 + seed).normal(0, size, rows)


def lag(u, tau, start=0.0):
    """The exact response to a held input, with tau in steps."""
    pole = np.exp(-1 / tau)
    return lfilter([0, 1 - pole], [1, -pole], u) + start * pole ** np.arange(len(u))


def heat(q):
    """H and T, from rest."""
    return 21 + 0.6 * lag(q, 60), 21 + 0.6 * (60 * lag(q, 60) - 10 * lag(q, 10)) / 50


@pytest.fixture
def run(ctl, tmp_path):
    """Runs a command on a description and columns. The report gains what went to stderr."""

    def run(command, plant, columns, *args, status=0):
        data, source = tmp_path / "data.csv", tmp_path / "model"
        table = np.column_stack(list(columns.values()))
        np.savetxt(data, table, delimiter=",", header=",".join(columns), comments="")
        if plant:
            source = tmp_path / "guess.plant"
            source.write_text(plant)
        extra = ("-o", tmp_path / "model", "--threads", 1) if command == "train" else ()
        result = ctl(command, source, data, *args, *extra, "--json", status=status)
        return {**json.loads(result.stdout or "{}"), "notes": result.stderr}

    return run


def test_glitches_are_listed_and_do_not_move_the_fit(run):
    q = steps(1, 0, 100)
    t = heat(q)[1] + noise(0.1)
    clean = run("train", HEATER, {"Q": q, "T": t})
    assert "glitches" not in clean and clean["start"] == "at rest"
    bad = [0, 100, *range(300, 320), 410, 550]
    t[bad] = [85, -127, *[0] * 20, t[410] + 3, 9999]
    found = run("train", HEATER, {"Q": q, "T": t})
    assert [glitch["line"] - 2 for glitch in found["glitches"]] == bad
    assert found["parameters"] == pytest.approx(clean["parameters"], rel=0.005)


def test_a_pulse_that_the_plant_explains_is_no_glitch(run):
    u = np.zeros(ROWS)
    u[[100, 250, 400]] = 1, 2, -1
    plant = LAG.format("parameter a = 1 trainable, d = 1 trainable\nx' = a * u - x")
    y = 2 * lag(u, 10) + 3 * u + noise(0.002)
    found = run("train", plant + "output y = x + d * u\n", {"u": u, "y": y})
    assert "glitches" not in found
    assert found["parameters"] == pytest.approx({"a": 2, "d": 3}, rel=0.01)


def test_a_noisy_sensor_counts_for_little(run):
    u = steps(2)
    plant = LAG.format("parameter k = 1 trainable\nx' = k * (u - x)\noutput y = 2 * x")
    x = lag(u, 5)
    found = run("train", plant, {"u": u, "x": x + noise(0.3), "y": 2 * x + noise(0.004, seed=1)})
    assert found["standard_errors"]["k"] < 0.003
    assert found["parameters"]["k"] == pytest.approx(2, abs=0.006)


def test_standard_errors_are_those_of_linear_regression_and_allow_for_slow_noise(run):
    u = steps(3, rows=3000)
    plant = LAG.format("parameter b = 1 trainable\nx' = b * u - x")
    x, white = lag(u, 10), noise(0.05, 3000)
    options = ("--known", "x=0", "--validation", 0)
    found = run("train", plant, {"u": u, "x": 2 * x + white}, *options)
    assert found["standard_errors"]["b"] == pytest.approx(0.05 / np.linalg.norm(x), rel=0.1)
    found = run("train", plant, {"u": u, "x": 2 * x + lfilter([1], [1, -0.9], white)}, *options)
    exact = 0.05 * np.linalg.norm(lfilter([1], [1, -0.9], x[::-1])) / (x @ x)
    assert found["standard_errors"]["b"] == pytest.approx(exact, rel=0.25)


def test_what_the_data_leave_open_is_named(run):
    u = steps(4)
    plant = LAG.format(
        "parameter a = 3 trainable, c = 2 trainable, g = 1 trainable, far = 1 trainable\n"
        "parameter bias = 0.2 in [0.1, 1] trainable\n"
        "x' = (a * u - g * x) / c + far * max(x - 9, 0)\noutput y = x + bias"
    )
    found = run("train", plant, {"u": u, "y": 2 * lag(u, 10) + 0.09 + noise(0.01)})
    assert found["tied"] == [["a", "c", "g"]] and "only the ratios of a, c and g" in found["notes"]
    assert found["undetermined"] == ["a", "c", "g", "far"]
    assert found["standard_errors"]["a"] is None and found["standard_errors"]["bias"] > 0
    assert found["at_bound"] == ["bias"] and found["parameters"]["bias"] == 0.1


def test_a_delay_is_found_or_given_and_stays_in_the_model(run):
    q = steps(5, 0, 100)
    columns = {"Q": q, "T": heat(np.r_[np.zeros(7), q[:-7]])[1] + noise(0.02)}
    plant = HEATER.replace(
        "state H, T", "parameter L = 3 in [0, 20] trainable\nstate H = Ta, T = Ta"
    )
    found = run("train", plant.replace("K * Q", "K * delay(Q, L)"), columns)
    assert found["parameters"] == pytest.approx({**TRUTH, "L": 7}, rel=0.02)
    assert run("score", None, columns)["free_run"][0]["rmse"] < 0.025
    assert run("train", HEATER, columns, "--delay", "Q=7")["parameters"] == pytest.approx(
        TRUTH, 0.01
    )
    for again in (), ("--delay", "Q=7"):
        assert run("score", None, columns, *again)["free_run"][0]["rmse"] < 0.025


def test_a_wrong_declared_start_is_given_up(run):
    q = steps(6, 0, 100)
    plant = HEATER.replace("state H, T", "state H = 60, T")
    found = run("train", plant, {"Q": q, "T": heat(q)[1] + noise(0.05)})
    assert "contradict" in found["notes"]
    assert found["parameters"] == pytest.approx(TRUTH, rel=0.01)


def test_measurements_count_at_their_own_times(run):
    fine = np.repeat(steps(7), 10)
    rows = np.sort(np.r_[0:6000:10, 4:6000:10])
    x = np.where(rows % 10, lag(fine, 30)[rows], np.nan)
    plant = LAG.format("parameter k = 1 trainable\nx' = k * (u - x)")
    found = run("train", plant, {"t (s)": rows / 100, "u": fine[rows], "x": x}, "--resample")
    assert found["parameters"]["k"] == pytest.approx(10 / 3, rel=1e-3)


def test_a_table_a_discrete_state_and_the_implicit_integrator(run):
    u = steps(8, dwell=10)
    plant = (
        "step 0.1 s\nintegrator implicit\ninput u\nstate x, fast, n\n"
        "table f = [[-1, -1], [0, 0.1], [1, 1]] trainable\nparameter a = 0.5 in [0, 1] trainable\n"
        "next n = a * n + (1 - a) * f(u)\nfast' = 1e4 * (n - fast)\nx' = fast - x\n"
    )
    n = lfilter([0, 0.2], [1, -0.8], np.interp(u, [-1, 0, 1], [-0.5, 0.3, 2]))
    found = run("train", plant, {"u": u, "x": lag(n, 10) + noise(0.002)})
    truth = {"f_0": -0.5, "f_1": 0.3, "f_2": 2, "a": 0.8}
    assert found["parameters"] == pytest.approx(truth, abs=0.01)


def test_a_quaternion_may_change_its_sign(run):
    u = steps(9, 0, 2)
    half = 1.5 * 0.1 * np.r_[0, np.cumsum(u)[:-1]] / 2
    q = np.array([np.cos(half), 0.6 * np.sin(half), 0 * half, 0.8 * np.sin(half)])
    q = (q + noise(0.005, q.shape)) * np.sign(q[0])
    plant = (
        "step 0.1 s\nstate q quaternion\ninput u\nparameter w[3] = [1, 0.1, 1] trainable\n"
        "q' = qmul(q, [0, w[0], w[1], w[2]]) * u / 2\n"
    )
    columns = {"u": u, **{f"q_{i}": q[i] for i in range(4)}}
    found = run("train", plant, columns)
    assert list(found["parameters"].values()) == pytest.approx([0.9, 0, 1.2], abs=0.003)
    assert max(row["rmse"] for row in run("score", None, columns)["free_run"]) < 0.008


def test_several_networks_are_held_beyond_their_data(run, ctl, tmp_path):
    u = steps(10)
    plant = LAG.format(
        "parameter d = 1 trainable\nresidual f = network(u)\nresidual g = network(x)\nx' = f - x\n"
        "output y = d * x + g"
    )
    x = lag(u + u**3, 10)
    columns = {"u": u, "x": x + noise(0.005), "y": x + x**2 + noise(0.005, seed=1)}
    found = run("train", plant, columns, "--widths", 2)
    assert found["absorbed_by_network"] == ["d"]
    for row in run("score", None, columns)["free_run"]:
        assert row["rmse"] < 0.008 < 0.1 < row["physics_alone"] and row["ahead"] < 0.01
    far = ctl("run", tmp_path / "model", "--backend", "user", "--hold", 50, "--steps", 200).stdout
    assert 1 < float(far.splitlines()[-1].split(",")[1]) < 4


def test_a_network_that_gains_nothing_is_silenced(run):
    q = steps(11, 0, 100)
    plant = HEATER.replace("/ tauH", "/ tauH + r").replace("H' =", "residual r = network(H)\nH' =")
    found = run("train", plant, {"Q": q, "T": heat(q)[1] + noise(0.1)})
    errors = found["relative_window_error"]
    assert "the residual is zero" in found["notes"]
    assert errors["validation"] == errors["physics_alone"]


def test_a_step_that_is_too_long_is_refused(run, tmp_path):
    q = steps(12, 0, 100)
    stiff = HEATER.replace("tauS = 6", "tauS = 0.3")
    assert "too long" in run("train", stiff, {"Q": q, "T": heat(q)[1]}, status=1)["notes"]
    assert not (tmp_path / "model").exists()


def test_score_obeys_a_given_state_and_names_what_it_lacks(run):
    plant = "step 1 s\nstate x, y\nx' = 0\ny' = 0\noutput sum = x + y\noutput other = 2 * x\n"
    found = run("score", plant, {"sum": 5 + noise(0.01)}, "--state", "x=1,y=2")
    assert found["start"][0]["state"] == [1, 2] and found["start"][0]["found"] == "given"
    assert found["free_run"][0]["rmse"] == pytest.approx(2, abs=0.01)
    assert found["without_a_column"] == ["x", "y", "other"]
    found = run("score", plant, {"sum": 5 + noise(0.01)}, "--state", "x=1")
    assert found["start"][0]["state"] == pytest.approx([1, 4], abs=0.01)


def test_the_error_ahead_is_that_of_so_many_steps(run):
    found = run("score", "step 1 s\nstate x\nx' = 1.5\n", {"x": np.arange(100.0)}, "--ahead", 4)
    assert found["free_run"][0]["ahead"] == pytest.approx(2)


def test_plots_show_errors_inputs_hidden_states_and_where_the_data_lay(run, ctl, tmp_path):
    q, picture = steps(13, 0, 100), tmp_path / "p.svg"
    run("train", HEATER, {"Q": q, "T": heat(q)[1]})
    ctl("plot", tmp_path / "model", tmp_path / "data.csv", "-o", picture)
    for text in ">data.csv<", "error of T", "Q (input)", "H (hidden state)":
        assert text in picture.read_text()
    ctl("simulate", "vdp", "--trajectories", 1, "-o", tmp_path / "vdp.csv")
    model = "models/vdp_kan_very_small.safetensors"
    ctl("plot", model, tmp_path / "vdp.csv", "--view", "residual", "-o", picture)
    assert ">data<" in picture.read_text() and "trained range" in picture.read_text()


def test_no_input_is_written_over(ctl, tmp_path):
    plant, data, other = tmp_path / "p", tmp_path / "a.csv", tmp_path / "b.csv"
    plant.write_text(LAG.format("parameter k = 1 trainable\nx' = k * (u - x)"))
    ctl("simulate", plant, "-o", data)
    other.write_bytes(data.read_bytes())
    ctl("train", plant, data, "--validate", other, "-o", other, status=1)
    ctl("train", plant, "-o", other, data, status=1)
    ctl("simulate", plant, "--inputs", other, "--noise", 1, "-o", other, status=1)
    ctl("simulate", plant, "-o", plant, status=1)
    assert other.read_bytes() == data.read_bytes() and plant.read_text().startswith("step")


@pytest.mark.parametrize("command", ["fit", "pinn burgers"])
def test_an_interrupted_regression_fails_and_keeps_the_old_model(build, root, tmp_path, command):
    model, data = tmp_path / "m.safetensors", tmp_path / "data.csv"
    model.write_bytes(old := (root / "models/vdp_mlp_tiny.safetensors").read_bytes())
    np.savetxt(data, np.c_[noise(1), noise(1) ** 2], delimiter=",")
    words = [*command.split(), *[data] * (command == "fit"), "--recipe", "paper", "-o", model]
    with subprocess.Popen([build / "bin/hrpinnctl", *words, "--iterations", "1000000"]) as process:
        ticks = 0
        while ticks < 25 and process.poll() is None:
            time.sleep(0.02)
            with open(f"/proc/{process.pid}/stat") as stat:
                ticks = int(stat.read().split()[13])
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=120) != 0
    assert model.read_bytes() == old and (tmp_path / "m.interrupted.safetensors").exists()
