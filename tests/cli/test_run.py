# SPDX-License-Identifier: GPL-2.0 OR MIT
"""run, eval, info, verify and export, in-process."""

import json
import math
import os
import signal
import subprocess

import pytest
from trajectories import Duffing, rows_of, single, write_plant

CLEAN = "t,a,b\n0,1.5,-2\n0.5,2.25,3\n1,0.125,4\n"


@pytest.fixture
def duffing(tmp_path):
    return Duffing(tmp_path / "duffing.khrp")


@pytest.fixture
def run(ctl):
    return lambda *words, **options: ctl("run", "--backend", "user", *words, **options)


@pytest.fixture
def drive(run, tmp_path):
    plant = write_plant(tmp_path, "step 0.5", "state x", "input a, b", "x' = a + 10 * b")

    def with_inputs(text, *words, **options):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return run(plant, "--inputs", tmp_path / "in.csv", *words, **options)

    return with_inputs


@pytest.mark.parametrize("options", [[], ["--layers"], ["--budget=64"], ["--backend=reference"]])
def test_rollout_follows_the_formula(run, duffing, options):
    text = run(duffing.path, "--state", "1,0.5", "--steps", 200, *options).stdout
    assert text.startswith("t,x,v\n0,1,0.5\n0.05,")
    for k, (row, state) in enumerate(zip(rows_of(text), duffing.rollout(1, 0.5, 200), strict=True)):
        assert row == pytest.approx([0.05 * k, *state], abs=1e-5)


def test_printed_floats_read_back_exactly(run, duffing):
    result = run(duffing.path, "--state", "1,0.5", "--steps", 77, "--json")
    last = json.loads(result.stderr)["last_state"]
    assert list(map(single, rows_of(result.stdout)[-1][1:])) == list(map(single, last.values()))


@pytest.mark.parametrize("every", [7, 16384, 30001])
def test_every_selects_rows_across_chunks(run, duffing, every):
    options = [duffing.path, "--state", "v=2", "--steps", 70000]
    rows = run(*options).stdout.splitlines()[1:]
    assert len(rows) == 70001
    assert run(*options, "--every", every).stdout.splitlines()[1:] == rows[::every]


def test_no_steps_give_the_start(run, duffing):
    assert run(duffing.path, "--state", "-1,2", "--steps", 0).stdout == "t,x,v\n0,-1,2\n"


@pytest.mark.parametrize("backend", ["user", "reference"])
def test_blow_up_names_its_step_and_keeps_the_rows(run, tmp_path, backend):
    plant = write_plant(tmp_path, "step 1", "integrator euler", "state x", "x' = x")
    result = run(plant, "--backend", backend, "--state", 1, "--steps", 1000, status=1)
    assert "blew up at step 128 " in result.stderr
    assert [single(x) for _, x in rows_of(result.stdout)] == [2.0**k for k in range(128)]


@pytest.mark.parametrize("backend", ["user", "reference"])
@pytest.mark.parametrize("rate", ["sqrt(-1 - x)", "log(x)", "1 / x", "max(1, sqrt(x - 1))"])
def test_bounds_do_not_hide_a_fault(run, tmp_path, backend, rate):
    plant = write_plant(tmp_path, "step 1", "state x in [0, 1]", f"x' = {rate}")
    result = run(plant, "--backend", backend, "--steps", 3, status=1)
    assert "blew up at step 1 " in result.stderr
    assert result.stdout == "t,x\n0,0\n"


def test_ctrl_c_ends_a_long_rollout_after_whole_rows(build, duffing):
    options = ["--backend", "user", "--state", "1,0", "--steps", "1e12", "--every", "1000"]
    command = [build / "bin/hrpinnctl", "run", duffing.path, *options]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True, bufsize=0) as process:
        start = os.read(process.stdout.fileno(), 100).decode()
        process.send_signal(signal.SIGINT)
        rest, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert f"interrupted after {1000 * ((start + rest).count(chr(10)) - 2)} steps" in errors


def test_full_disk_is_a_failure(run, duffing):
    with open("/dev/full", "w") as full:
        assert "No space" in run(duffing.path, "--steps", 5, stdout=full, status=1).stderr


@pytest.mark.skipif(os.path.exists("/dev/hrpinn"), reason="the module is loaded")
def test_default_backend_names_the_cure(ctl, duffing):
    result = ctl("run", duffing.path, "--state", "1,0", "--steps", 1, status=1)
    assert "--backend user" in result.stderr
    assert not result.stdout


def test_missing_file_is_named(run):
    assert "nothing.khrp: no such file" in run("nothing.khrp", "--steps", 1, status=1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--state", "1"], "expected a number for each of x, v"),
        (["--state", "1,2,3"], "expected a number for each of x, v"),
        (["--state", "1,nan"], 'found "1,nan"'),
        (["--state", "1,1e39"], "too large for a float"),
        (["--state", "x=1,x=2"], 'found "x=1,x=2"'),
        (["--state", "vv=1"], 'the nearest is "v"'),
        (["--hold", "1"], "the model has none"),
        (["--steps", "-1"], "--steps"),
    ],
)
def test_bad_usage(run, duffing, options, message):
    assert message in run(duffing.path, "--steps", 1, *options, status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "b,note,a\n-2,x,1.5\n3,,2.25\n4,y,0.125\n",
        '\ufeff"Time [ms]";"A";"B";\r\n0;1,5;-2;\r\n\r\n500;2,25;3;\r\n1000;0,125;4;\r\n',
        "Test rig 4\n\n" + CLEAN,
    ],
)
def test_inputs_are_matched_by_name(drive, text):
    rows = rows_of(drive(text).stdout)
    assert rows == [pytest.approx(row) for row in [[0, 0], [0.5, -9.25], [1, 6.875]]]


def test_time_starts_where_the_file_does(drive):
    rows = rows_of(drive("t,a\n100.25,1\n100.75,1\n", "--hold", "b=1").stdout)
    assert rows == [[100.25, 0], [100.75, pytest.approx(5.5)]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("0.5,", "0.6,"), [], "in.csv: line 3: found the time 0.6, expected 0.5"),
        (CLEAN.replace("t,", "Time (ms),"), [], "expected 500"),
        (CLEAN.replace("t,", "time_milliseconds,"), [], "expected 500"),
        (CLEAN.replace(",b", ",c"), [], '"b"'),
        (CLEAN.replace("2.25", ""), [], "in.csv: line 3"),
        (CLEAN.replace("2.25", "1e300"), [], "too large for a float"),
        (CLEAN, ["--steps", 4], "too few for 4 steps"),
        ("t,a,b\n0,1,2\n", ["--steps", 4], "too few for 4 steps"),
    ],
)
def test_bad_inputs_are_refused(drive, text, options, message):
    result = drive(text, *options, status=1)
    assert message in result.stderr
    assert not result.stdout


def test_time_can_be_ignored(drive):
    assert drive(CLEAN.replace("0.5,", "0.6,"), "--ignore-time").stdout == drive(CLEAN).stdout


@pytest.mark.parametrize("backend", ["user", "reference"])
def test_eval_in_both_units(ctl, duffing, backend):
    points = [(1, 0.5), (-2, 3), (40, -70)]
    expected = [[pytest.approx(duffing.residual(*point), 1e-5, 1e-6)] for point in points]
    for options, (sx, sv) in [([], (1, 1)), (["--normalized"], (2, 3))]:
        text = "p,q,note\n" + "".join(f"{x / sx},{v / sv},ok\n" for x, v in points)
        result = ctl("eval", duffing.path, "-", "--backend", backend, *options, input=text)
        assert result.stdout.startswith("r\n")
        assert rows_of(result.stdout) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,v\n0,1,2\n", "found input x in column 2"),
        ("x\n1\n", "expected the network's 2 inputs"),
    ],
)
def test_eval_refuses_columns_that_do_not_fit(ctl, duffing, text, message):
    assert message in ctl("eval", duffing.path, "-", input=text, status=1).stderr


def test_eval_follows_headings_in_another_order(ctl, duffing):
    rows = rows_of(ctl("eval", duffing.path, "-", input="V,X\n2,-1\n").stdout)
    assert rows == [[pytest.approx(duffing.residual(-1, 2), abs=1e-6)]]


def test_info(ctl, duffing):
    info = json.loads(ctl("info", duffing.path, "--layers", "--json").stdout)
    assert "2-6-1" in info["shape"]
    assert (info["parameters"], info["states"], info["method"]) == (25, ["x", "v"], "layers")
    assert info["program_bytes"] > 25 * 4
    assert info["worst_case_cost_cycles"] > 18
    assert info["compiler_error"] <= info["compiler_tolerance"] <= 1e-4


@pytest.mark.parametrize("extension", ["khrp", "safetensors", "program"])
def test_export_keeps_the_trajectory(ctl, run, duffing, tmp_path, extension):
    copy = tmp_path / f"copy.{extension}"
    ctl("export", duffing.path, "-o", copy)
    options = ["--state", "1,0.5", "--steps", 50]
    assert run(copy, *options).stdout == run(duffing.path, *options).stdout


def test_export_prints_the_plant(ctl, root):
    text = (root / "models/tanks.plant").read_text()
    assert ctl("export", "models/tanks.plant", "--format", "plant").stdout == text


def test_failed_export_keeps_the_older_file(ctl, tmp_path):
    (tmp_path / "out.khrp").write_text("older")
    ctl("export", "models/pendulum.plant", "-o", tmp_path / "out.khrp", status=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@pytest.mark.parametrize("extension", ["khrp", "safetensors", "program"])
def test_truncated_file_is_named(ctl, run, duffing, tmp_path, extension):
    copy = tmp_path / f"copy.{extension}"
    ctl("export", duffing.path, "-o", copy)
    copy.write_bytes(copy.read_bytes()[:-4])
    result = run(copy, "--steps", 1, status=1)
    assert str(copy) in result.stderr
    assert not result.stdout


def test_the_librarys_example_finds_the_textbook_overshoot(build):
    rows = rows_of(subprocess.check_output([build / "examples/sweep"], text=True))
    assert len(rows) == 4
    for zeta, overshoot in rows:
        assert overshoot == pytest.approx(math.exp(-math.pi / math.sqrt(zeta**-2 - 1)), abs=1e-5)
