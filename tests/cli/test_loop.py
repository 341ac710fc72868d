# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl loop and the examples, in-process. tests/guest/loop.sh has them in the kernel."""

import csv
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

SERVO = "models/servo.plant"
PENDULUM = "models/pendulum.plant"
FAST = ("--backend", "user", "--period", "50us", "--any-period", "--catch-up", "1e6")
OBSERVER = """hrpinn-observer 1
step 0.001
states current speed
measure speed scale 0.1 gain 0 0.5
threshold 3
persistence 10
"""


@pytest.mark.parametrize(
    "extra", ["", "inputs interpolated", "output y = x * v", "output y = x + u"]
)
def test_rows_equal_those_of_run(ctl, tmp_path, extra):
    plant, inputs = tmp_path / "test.plant", tmp_path / "u.csv"
    plant.write_text(f"version 1\nstep 10 ms\nstate x, v\ninput u\nx' = v\nv' = u - x\n{extra}\n")
    inputs.write_text("t,u\n" + "".join(f"{5 + k / 100},{math.sin(k)}\n" for k in range(300)))
    words = (plant, "--state", "1,0.5", "--inputs", inputs)
    expected = ctl("run", *words, "--backend", "user").stdout.splitlines()
    del expected[1]
    result = ctl("loop", *words, *FAST)
    assert [row.rsplit(",", 7)[0] for row in result.stdout.splitlines()] == expected
    assert ("one sample late" in result.stderr) == ("inputs" in extra or "+ u" in extra)
    assert "jitter" in result.stderr


def test_keeps_the_models_period(ctl):
    start = time.monotonic() + 0.1
    result = ctl("loop", PENDULUM, "--cycles", 5, "--start", start, "--backend", "user", "-q")
    assert time.monotonic() >= start + 0.04
    assert [row.split(",")[0] for row in result.stdout.split()][-2:] == ["0.04", "0.05"]
    assert "--any-period" in ctl("loop", PENDULUM, *FAST[:4], status=1).stderr


def test_skipped_periods_show(ctl):
    words = ("--cycles", 3, "--start", time.monotonic() - 1, "--backend", "user", "--hold", 0)
    result = ctl("loop", PENDULUM, *words, "--overrun", "skip", "--json")
    assert json.loads(result.stderr)["skipped"] == int(result.stdout.split(",")[-2]) >= 100
    assert "behind the clock" in ctl("loop", PENDULUM, *words, "--overrun", "stop", status=1).stderr


@pytest.mark.parametrize(("kernel", "noted"), [("PREEMPT_RT", False), ("PREEMPT", True)])
def test_says_when_the_kernel_is_not_real_time(ctl, tmp_path, kernel, noted):
    (tmp_path / "proc/sys/kernel").mkdir(parents=True)
    (tmp_path / "proc/sys/kernel/version").write_text(f"#1 SMP {kernel} Mon\n")
    result = ctl("loop", SERVO, "--cycles", 1, *FAST, env={"HRPINN_SYSROOT": str(tmp_path)})
    assert ("not PREEMPT_RT" in result.stderr) == noted


def test_lost_rows_are_counted_and_fail(ctl):
    result = ctl("loop", SERVO, "--cycles", 1000, "--ring", 4, *FAST, status=1)
    lost = [int(row.rsplit(",", 1)[1]) for row in result.stdout.split()[1:]]
    assert sum(lost) + len(lost) == 1000
    assert f"{sum(lost)} rows are lost" in result.stderr


def test_blow_up_ends_after_the_last_finite_row(ctl, tmp_path):
    (tmp_path / "test.plant").write_text("version 1\nstep 1 s\nstate x\nx' = x^2\n")
    result = ctl("loop", tmp_path / "test.plant", "--state", 1, "--cycles", 99, *FAST, status=1)
    assert f"after {len(result.stdout.split()) - 1} rows" in result.stderr
    assert "inf" not in result.stdout


def test_runs_until_interrupted(build, root):
    command = [build / "bin/hrpinnctl", "loop", PENDULUM, "--hold", "0", "--backend=user", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--catch-up=1e6"], cwd=root, **pipes) as process:
        rows = process.stdout.readline() + process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        rows += process.stdout.read()
        assert json.load(process.stderr)["rows"] == len(rows.split()) - 1
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n", "\r\n\r\n", None),
        ("hrpinn", "\ufeff# tuned\nhrpinn", None),
        ("step 0.001", "step 0.002", ":2: the gain is for a step of 0.002 s"),
        ("current speed", "speed current", ":3: the states are not the model's"),
        ("0.5", "0,5", ':4: found "0,5"'),
        (" 0.5", "", ":4: the line ends"),
        ("persistence 10", "", "no line starts with persistence"),
        ("observer 1", "observer 2", ':1: found "2"'),
    ],
)
def test_observer_file(ctl, tmp_path, old, new, message):
    (tmp_path / "gain").write_text(OBSERVER.replace(old, new))
    (tmp_path / "data.csv").write_text("voltage,speed\n0,8\n0,8\n")
    words = ("--observer", tmp_path / "gain", "--data", tmp_path / "data.csv", "--state", "0,0")
    result = ctl("loop", SERVO, *words, *FAST, status=1 if message else 0)
    if message:
        assert message in result.stderr
    else:
        assert result.stdout.split()[1].split(",")[3:5] == ["8", "80"]


PI = "models/speed_pi.plant"
PORTS = """# a motor
input speed encoder chip="my chip" a=0 b=1 read=speed scale=6.28/100
output voltage pwm name=motor scale = 12 min=0 max=12 safe=0
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n", "\r", "ports need the kernel backend"),
        (" scale", "\xa0scale", "ports need the kernel backend"),
        (
            "input speed",
            "input sped",
            ':2: found "sped"; expected one of the model\'s inputs: speed',
        ),
        ("output", "ouptut", ':3: found "ouptut"'),
        (" safe=0", "", ":3: an output needs safe="),
        ("safe=0", "safe=nan", ":3: found safe=nan"),
        ("6.28", "6,28", ":2: found scale=6,28/100"),
        ("/100", "/0", ":2: found scale=6.28/0"),
        ("max=12", "max=-1", ":3: min= is not below max="),
        ("a=0", "a=0 a=2", ":2: a= is given twice"),
        ("a=0", "a=0 safe=1", ":2: a line that starts with input takes no safe="),
        ('chip"', "chip", ":2: the quote after chip= is not closed"),
        ("b=1", "b 1", ':2: found "b"; expected a setting'),
        ("# a motor", "input speed gpio", ":2: line 1 has a port for speed already"),
        ("# a motor", "trigger gpio timeout=5", ":1: found timeout=5"),
    ],
)
def test_ports_file(ctl, tmp_path, old, new, message):
    (tmp_path / "ports").write_text(PORTS.replace(old, new))
    words = ("--ports", tmp_path / "ports", "--hold", "target=1", "--backend", "user")
    assert message in ctl("loop", PI, *words, status=1).stderr


def test_live_changes_reach_the_running_loop(build, root):
    command = [
        build / "bin/hrpinnctl",
        "loop",
        PI,
        "--hold=speed=0,target=1",
        "--set=ki=0",
        "--live",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*command, "--backend=user", "--catch-up=1e6", "-q"], cwd=root, text=True, **pipes
    ) as process:
        voltages = (float(row.split(",")[2]) for row in process.stdout if row[0] != "t")
        assert next(voltages) == 0.1
        process.stdin.write("target=9,kq=1\ntarget = 4, kp=0.5\n")
        process.stdin.flush()
        assert {*itertools.takewhile((2.0).__ne__, itertools.islice(voltages, 20000))} <= {0.1, 0.5}
        assert next(voltages) == 2
        process.terminate()
        assert "nothing was changed" in process.communicate()[1]


def test_a_controller_commands_from_the_present_sample(ctl, tmp_path):
    (tmp_path / "u.csv").write_text("target,speed\n10,0\n10,4\n10,7\n")
    result = ctl("loop", SERVO, "--controller", PI, "--inputs", tmp_path / "u.csv", *FAST, "-q")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [row["t"] for row in rows] == ["0", "0.001", "0.002"]
    assert float(rows[0]["voltage"]) == 1


def test_a_step_that_is_too_long_is_refused(ctl, tmp_path):
    (tmp_path / "stiff.plant").write_text("step 1 ms\nstate i\ninput u\ni' = (u - i) / 0.0003\n")
    words = ("--hold", 6, "--cycles", 1, *FAST)
    assert "substeps" in ctl("loop", tmp_path / "stiff.plant", *words, status=1).stderr


def example(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_python_example_equals_run(ctl, build, root, tmp_path):
    ctl("export", PENDULUM, "-o", tmp_path / "p.program")
    script = (sys.executable, root / "userspace/examples/rollout.py", "-u", tmp_path / "p.program")
    words = ("--state", "1", "0", "--inputs", "0.5", "--steps", "50")
    rows = example(*script, *words, env={**os.environ, "LD_LIBRARY_PATH": str(build / "lib")})
    run = ctl("run", PENDULUM, "--state", "1,0", "--hold", 0.5, "--steps", 50, "--backend", "user")
    expected = np.loadtxt(run.stdout.split()[1:], np.float32, delimiter=",")[:, 1:]
    assert np.array_equal(np.loadtxt(rows.split(), np.float32, delimiter=","), expected)
