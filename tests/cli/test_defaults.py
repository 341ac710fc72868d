# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Ordinary engineering inputs: run, eval and verify give the right value, or refuse."""

import json
import math
import os
import re
import signal
import subprocess

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from trajectories import rows_of, write_plant

MAINS = ["step 0.1 ms", "state clock, i", "input freq", "clock' = 1"]
MAINS += ["i' = (325 * sin(2 * pi * freq * clock) - 10 * i) / 0.05"]
ORBIT = ["step 24 h", "state x, y, vx, vy", "parameter mu = 1.327e20", "r = sqrt(x^2 + y^2)"]
ORBIT += ["x' = vx", "y' = vy", "vx' = -mu * x / r^3", "vy' = -mu * y / r^3"]
STIFF = ["step 1 ms", "state i, w", "input u", "i' = (u - 2 * i - 0.05 * w) / 0.00072"]
STIFF += ["w' = (0.05 * i - 1e-5 * w) / 1.2e-4"]
MAP = ["step 10 ms", "state north, vn", "input target", "north' = vn"]
MAP += ["vn' = 4 * (target - north) - 3 * vn", "output err = target - north"]
LAG = ["step 1 ms", "state x", "input u", "parameter a = 10 trainable", "x' = a * (2 * u - x)"]
MOTOR = "tests/released/motor-short-recording.safetensors"
FIT = "tests/released/speed-load-fit.safetensors"


@pytest.fixture
def run(ctl, tmp_path):
    def rows(lines, *options):
        return rows_of(ctl("run", write_plant(tmp_path, *lines), "--backend=user", *options).stdout)

    return rows


@pytest.fixture
def verify(ctl, tmp_path):
    def report(lines, *options, status=0):
        result = ctl("verify", write_plant(tmp_path, *lines), "--json", *options, status=status)
        return json.loads(result.stdout) | {"message": result.stderr}

    return report


def test_gearbox_keeps_its_torque_for_an_hour(run):
    lines = ["step 1 ms", "state a1, w1, a2, w2", "twist = a1 / 10 - a2", "a1' = w1", "a2' = w2"]
    lines += [
        "torque = 200 * (max(twist - 0.001, 0) + min(twist + 0.001, 0)) + 0.5 * (w1 / 10 - w2)"
    ]
    lines += ["w1' = (0.3 - 0.001 * w1 - torque / 10) / 0.001", "w2' = (torque - 0.02 * w2) / 0.05"]
    rows = run([*lines, "output T = torque"], "--steps=3.6e6", "--every=3.6e6")
    assert rows[-1][-1] == pytest.approx(0.5, abs=1e-6)


def test_mains_keep_their_phase_after_a_day(run):
    t, _, current = run(MAINS, "--hold=50", "--state=clock=86400", "--steps=975")[-1]
    gain = 325 / complex(10, 100 * math.pi * 0.05)
    exact = (gain * np.exp(100j * math.pi * t)).imag - gain.imag * math.exp(-200 * t)
    assert current == pytest.approx(exact, abs=1e-3)


def test_tiny_constants_count(run):
    lines = ["step 1 us", "state v", "parameter q = 1.602e-19, k = 1.381e-23, Is = 1e-14"]
    lines += ["input T, i", "v' = (i - Is * (exp(q * v / (k * T)) - 1)) / 1e-6"]
    volts = run(lines, "--hold=300,5e-2", "--steps=3000")[-1][1]
    assert volts == pytest.approx(1.381e-23 * 300 / 1.602e-19 * math.log(5e12 + 1), rel=1e-7)
    lines = [
        "step 1",
        "state n",
        "input f",
        "parameter h = 6.626e-34",
        "n' = 0",
        "output e = h * f",
    ]
    assert run(lines, "--hold=5e12", "--steps=1")[-1][2] == pytest.approx(3.313e-21, 1e-12, 0)


def test_gravity_does_not_overflow(run):
    def rate(_, s):
        return [*s[2:], *(-1.327e20 * s[:2] / math.hypot(*s[:2]) ** 3)]

    exact = solve_ivp(rate, [0, 40000 * 86400], [7.5e12, 0, 0, 4200], rtol=1e-11).y[:, -1]
    last = run(ORBIT, "--state=7.5e12,0,0,4200", "--steps=40000", "--every=40000")[-1]
    assert last[1:] == pytest.approx(exact, rel=1e-6)


def test_map_coordinates_are_exact(run, tmp_path):
    (tmp_path / "in.csv").write_text("target\n" + "5412345.30\n" * 2001)
    for inputs in ["--hold=5412345.30", "--steps=2000"], ["--inputs", tmp_path / "in.csv"]:
        rows = run(MAP, "--state=5412345.10,0", *inputs)
        assert rows[0] == [0, 5412345.1, 0, pytest.approx(0.2, abs=1e-8)]
        assert rows[-1][1] == pytest.approx(5412345.3, abs=1e-6)


def test_too_long_a_step_is_refused_with_substeps_that_work(ctl, run, hrpinn, tmp_path):
    plant = write_plant(tmp_path, *STIFF)
    result = ctl("run", plant, "--backend=user", "--hold=6", "--steps=100", status=1)
    assert not result.stdout
    assert "substeps" in ctl("export", plant, "-o", tmp_path / "m.program", status=1).stderr
    assert "substeps" in ctl("info", plant).stderr
    for call in "rollout", "batch", "step":
        with pytest.raises(ValueError, match="substeps"):
            arguments = [[0, 0], [6]] + [10] * (call != "step")
            getattr(hrpinn.load(plant), call)(*arguments)
    cure = re.search(r"substeps \d+", result.stderr)[0]
    rates = np.array([[-2, -0.05, 6], [0.05, -1e-5, 0], [0, 0, 0]]) / [[0.00072], [1.2e-4], [1]]
    rows = run([*STIFF, cure], "--hold=6", "--steps=10")
    assert rows[-1][1:] == pytest.approx(expm(rates * 0.01)[:2, 2], rel=1e-2)


def test_verify_fails_when_halving_changes_the_answer(verify):
    assert "substeps" in verify(STIFF, "--hold=6", status=1)["message"]
    # Harmless at the start, and past the integrator's limit once the gain has grown.
    lines = ["step 1", "state gain, x", "gain' = 0.004", "x' = gain * (sin(10 * gain) - x)"]
    report = verify(lines, "--state=0,0", "--steps=800", status=1)
    assert (report["reference"], report["passed"]) == ("agrees", False)
    assert "as much as the answer" in report["message"]


def test_verify_does_not_blame_the_step_for_chaos(verify):
    lines = ["step 0.01", "state x, y, z", "x' = 10 * (y - x)", "y' = x * (28 - z) - y"]
    report = verify([*lines, "z' = x * y - 8 / 3 * z"], "--state=1,1,20", "--steps=5000")
    assert report["half_step_gap"] > 0.5


def test_verify_compares_large_states(verify):
    for lines, *options in [
        (ORBIT, "--state=7.5e12,0,0,4200"),
        (MAINS, "--hold=50", "--state=clock=1.76e9"),
        (MAP, "--state=5412345.1,0", "--hold=5412345.3"),
    ]:
        report = verify(lines, *options)
        assert (report["reference"], report["steps_compared"]) == ("agrees", 1000)


def test_verify_fails_when_it_compared_nothing(verify):
    report = verify(["step 1", "state x", "x' = 1 / x"], "--state=0", status=1)
    assert (report["steps_compared"], report["passed"]) == (0, False)
    assert "nothing was compared" in report["message"]


def test_verify_accepts_forces_that_cancel(verify):
    lines = ["step 0.01", "state a, w", "input u", "a' = w", "w' = u - 9.81 * sin(a) - w"]
    assert verify(lines, "--state=0.3,0", f"--hold={9.81 * math.sin(0.3)!r}")["passed"]


@pytest.mark.parametrize("backend", ["user", "reference"])
def test_leaving_the_trained_range_is_reported_and_held(ctl, backend):
    options = [MOTOR, "--backend", backend, "--steps=1000", "--every=1000"]
    result = ctl("run", *options, "--hold=6", "--quiet")
    assert "left the range" in result.stderr
    speed = result.stdout.split()[0].split(",").index("speed")
    assert rows_of(result.stdout)[-1][speed] == pytest.approx(96.2, rel=0.1)
    for volts, left in (6, True), (-3, False):
        summary = json.loads(ctl("run", *options, "--hold", volts, "--json").stderr)
        assert summary["left_trained_range"] == left


def test_eval_takes_columns_by_their_headings(ctl):
    def value(text, status=0):
        return ctl("eval", FIT, "-", input=text, status=status)

    assert rows_of(value("Load (kg),Speed (rad/s)\n2,50\n").stdout) == [[pytest.approx(4.5, 0.02)]]
    for heading in "Load (kg),rpm", "time,speed", "Time (s),x":
        assert not value(f"{heading}\n2,50\n", status=1).stdout
    assert "left the range" in value("speed,load\n2,50\n").stderr


@pytest.mark.parametrize("heading", ["seconds", "Zeit", "elapsed [s]", "Test_Time", "%time", "k7"])
def test_a_clock_that_disagrees_with_the_step_is_refused(ctl, tmp_path, heading):
    rows = "".join(f"{k / 100},{k % 3}\n" for k in range(50))
    (tmp_path / "in.csv").write_text(f"{heading},u\n{rows}")
    options = [write_plant(tmp_path, *LAG), "--inputs", tmp_path / "in.csv"]
    for command in ["run", "--backend=user"], ["verify"]:
        assert "in.csv" in ctl(*command, *options, status=1).stderr
        ctl(*command, *options, "--ignore-time")


def test_a_trained_delay_is_obeyed(ctl, tmp_path):
    inputs = np.repeat(np.random.default_rng(1).uniform(-1, 1, 20), 50)
    states, decay = [0], math.exp(-5e-3)
    for u in [inputs[0]] * 20 + list(inputs[:-21]):
        states.append(decay * states[-1] + (1 - decay) * 2 * u)
    data, model = tmp_path / "data.csv", tmp_path / "m.safetensors"
    np.savetxt(data, np.c_[inputs, states], delimiter=",", header="u,x", comments="")
    ctl("train", write_plant(tmp_path, *LAG), data, "--delay=u=0.02", "--threads=1", "-o", model)
    rows = rows_of(ctl("run", model, "--backend=user", "--inputs", data).stdout)
    assert [x for _, x in rows] == pytest.approx(states, abs=1e-3)


@pytest.mark.parametrize("form", ["native", "program", "plant"])
def test_export_spares_its_input_and_other_kinds_of_file(ctl, tmp_path, form):
    plant = write_plant(tmp_path, *LAG)
    (tmp_path / "link").symlink_to(plant)
    (tmp_path / "data.csv").write_text("t,u\n0,1\n")
    for path in plant, tmp_path / "link", tmp_path / "data.csv":
        before = path.read_bytes()
        ctl("export", plant, "--format", form, "-o", path, status=1)
        assert path.read_bytes() == before


@pytest.mark.parametrize("backend", ["user", "reference"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_run_without_rows_stops_at_a_signal(build, tmp_path, backend, number):
    command = [build / "bin/hrpinnctl", "run", write_plant(tmp_path, *LAG), "--backend", backend]
    command += ["--hold=1", "--steps=1e14", "--every=1e14"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        os.read(process.stdout.fileno(), 100)
        process.send_signal(number)
        assert "interrupted after" in process.communicate(timeout=30)[1]
    assert process.returncode == 1
