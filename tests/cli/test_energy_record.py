# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl energy record, on a directory that stands in for /sys."""

import cmath
import json
import os
import signal
import subprocess
import time

import pytest

HWMON = "sys/class/hwmon/hwmon0/"
IIO = "sys/bus/iio/devices/iio:device0/"
RAPL = "sys/class/powercap/intel-rapl:0/"
CPU = max(os.sched_getaffinity(0))
CPUFREQ = f"sys/devices/system/cpu/cpu{CPU}/cpufreq/"
INA3221 = {
    "name": "ina3221",
    **{f"curr{n}_input": 6000 for n in (1, 2)},
    **{f"shunt{n}_resistor": 10000 for n in (1, 2)},
    "in1_input": 12000,
    "in2_input": 5000,
    "in2_label": "VDD_CPU",
    "curr4_input": 12000,
    "in4_input": 60000,
}
BRIEF = ["-o", "run.jsonl", "--window", "50ms", "--rounds", "1"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def put(directory, **files):
        (tmp_path / directory).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (tmp_path / directory / name).write_text(f"{value}\n")

    monkeypatch.setenv("HRPINN_SYSROOT", str(tmp_path))
    put(CPUFREQ, scaling_governor="ondemand", scaling_cur_freq=1500000)
    put("sys/class/thermal/thermal_zone0", type="cpu", temp=45500)
    return put


@pytest.fixture
def record(ctl, machine, tmp_path):  # noqa: ARG001
    def run(*words, **options):
        return ctl("energy", "record", *BRIEF, *words, cwd=tmp_path, **options)

    return run


def lines(directory, key):
    text = (directory / "run.jsonl").read_text()
    return [line for line in map(json.loads, text.splitlines()) if key in line]


def samples(directory):
    return [sample for line in lines(directory, "samples") for sample in line["samples"]]


def test_every_kind_of_window(record, root, tmp_path):
    model = root / "models" / "pendulum.plant"
    command = f"cat {CPUFREQ}scaling_governor >seen; echo >>runs"
    loads = [model, "--backend=user", "--period=5ms", "--flat-out", "--command", command]
    record(*loads, "--window=0.2s", "--idle=20ms")
    windows = lines(tmp_path, "window")
    _, flat, loop, shell, _ = windows[1::2]
    assert [w["window"] for w in windows[1::2]] == [
        "marker",
        "flat-out",
        "loop",
        "command",
        "marker",
    ]
    assert {w["window"] for w in windows[::2]} == {"idle"}
    stamps = [w[key] for w in windows for key in ("start_ns", "end_ns")]
    assert stamps == sorted(stamps)
    assert {(w["min_hz"], w["max_hz"], w["celsius"]) for w in windows} == {(1.5e9, 1.5e9, 45.5)}
    assert windows[-1]["wall_end_ns"] / 1e9 == pytest.approx(time.time(), abs=300)
    assert flat["name"] == str(model)
    assert flat["steps"] >= 10000
    assert 0 < flat["busy_ns"] <= flat["end_ns"] - flat["start_ns"]
    assert loop["period_ns"] == 5_000_000
    assert 0 < loop["steps"] <= 40
    assert shell["steps"] == len((tmp_path / "runs").read_text())
    assert (tmp_path / "seen").read_text() == "performance"
    assert (tmp_path / CPUFREQ / "scaling_governor").read_text() == "ondemand"
    assert lines(tmp_path, "finished")


@pytest.mark.parametrize(
    ("directory", "files", "options"),
    [
        (HWMON, {"name": "ina226", "power1_input": 3000000, "curr1_input": 1}, "ina226"),
        (HWMON, {"curr2_input": 600, "in2_input": 5000, "in1_input": 1}, "auto"),
        (HWMON, {"curr1_input": 600}, "hwmon0 --volts 5"),
        (HWMON, {"power1_input": 1, "power2_input": 3000000, "power2_label": "VDD_IN"}, "vdd_in"),
        (HWMON, {"power1_input": 1, "power2_input": 3000000}, HWMON + "power2_input"),
        (IIO, {"in_power2_raw": 120, "in_power2_scale": 25, "in_current3_raw": 1}, IIO),
        (IIO, {"in_power0_raw": 130, "in_power_scale": 25, "in_power0_offset": -10}, "auto"),
        (IIO, {"in_current1_input": 600, "in_voltage1_input": 5000}, "auto"),
        (HWMON, {"power1_input": 30000000, "shunt_resistor": 10000}, "auto --shunt 100m"),
        (HWMON, {"power1_input": 3000000, "shunt_resistor": 100000}, "auto"),
        (HWMON, {"power1_input": 600000, "name": "ina238"}, "auto --shunt 0.002"),
        (IIO, {"in_power2_input": 30000, "in_shunt_resistor": "0.010000000"}, "auto --shunt 0.1"),
        (HWMON, INA3221, "vdd_cpu --shunt 0.1"),
        (HWMON, INA3221, HWMON + "curr4_input --shunt 0.1 --volts 2.5"),
    ],
)
def test_sensors_give_three_watts(record, machine, tmp_path, directory, files, options):
    machine(directory, **files)
    record("--command=true", "--rate=200", "--sensor", *options.split())
    assert {round(value * volts, 9) for _, value, volts in samples(tmp_path)} == {3}


def test_an_assumed_shunt_must_be_stated(ctl, record, machine, tmp_path):
    words = ("--command=true", "--rate=100", "--window=0.3s", "--force", "--sensor")
    machine(HWMON, **INA3221)
    assert "--shunt 0.1" in record(*words, "vdd_cpu", status=1).stderr
    assert "--volts" in record(*words, HWMON + "curr4_input", "--shunt=0.1", status=1).stderr
    machine(HWMON + "device/of_node/input@1")
    stated = tmp_path / HWMON / "device/of_node/input@1/shunt-resistor-micro-ohms"
    stated.write_bytes((10000).to_bytes(4, "big"))
    record(*words, "vdd_cpu")
    assert lines(tmp_path, "about")[0]["about"]["shunt_ohm"] == 0.01
    result = ctl("energy", "report", tmp_path / "run.jsonl", "--shunt", "100mohm", "--json")
    report = json.loads(result.stdout)
    assert (report["idle_w"], report["recording"]["shunt_ohm"]) == pytest.approx((3, 0.1))


def test_samples_visit_every_phase_of_a_periodic_load(record, machine, tmp_path):
    machine(HWMON, power1_input=3000000)
    record("--command=sleep 0.4", "--rate=250", "--window=0.4s", "--sensor=auto")
    phases = [cmath.exp(2j * cmath.pi * ns / 2e6) for ns, _, _ in samples(tmp_path)]
    assert abs(sum(phases)) < 4 * len(phases) ** 0.5


@pytest.mark.usefixtures("machine")
def test_a_command_that_ignores_signals_is_killed(build, tmp_path):
    command = [build / "bin" / "hrpinnctl", "energy", "record", *BRIEF]
    command += ["--command", "trap '' TERM; echo running; exec sleep 100"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "running\n" in process.stderr
        process.terminate()
        assert process.wait(timeout=50) == 1


def test_force_replaces_only_a_recording(record, tmp_path):
    (tmp_path / "run.jsonl").write_text("t,x\n0,1\n")
    assert "holds a table" in record("--command=true", "--force", status=1).stderr


def test_a_counter_that_wraps_goes_on(record, machine, tmp_path):
    machine(RAPL, name="package-0", energy_uj=9000000, max_energy_range_uj=10000000)
    command = f"echo 2000000 >new; mv new {RAPL}energy_uj"
    record("--command", command, "--rate=100", "--window=0.2s", "--sensor=package-0")
    assert lines(tmp_path, "meter")[0]["meter"] == "energy"
    assert {joules for _, joules, _ in samples(tmp_path)} == {9, 12}


def test_an_unclear_sensor_lists_the_choices(record, machine, tmp_path):
    machine(HWMON, name="ina3221", curr1_input=1, curr2_input=2)
    for name, complaint in (("ina3221", "several channels"), ("ina226", "no sensor")):
        result = record("--command=true", "--rate=200", "--sensor", name, status=1)
        assert complaint in result.stderr
        assert "curr2_input (ina3221)" in result.stderr
    assert not (tmp_path / "run.jsonl").exists()


def test_readings_by_hand(ctl, record, tmp_path):
    options = ["--command=true", "--by-hand=0.5mAh", "--volts=5"]
    result = record(*options, input="10\nten\n9\n10,5\n20\n20.5\n")
    assert result.stderr.count("expected a number that is at least 10") == 2
    assert [value * volts for _, value, volts in samples(tmp_path)] == [180, 189, 360, 369]
    assert lines(tmp_path, "meter")[0]["resolution_j"] == 9
    report = json.loads(ctl("energy", "report", tmp_path / "run.jsonl", "--json").stdout)
    assert report["commands"][0]["high_j"] > 0


def test_an_old_recording_is_kept(record, tmp_path):
    (tmp_path / "run.jsonl").write_text(old := '{"format":"hrpinn-energy"}')
    assert "--force" in record("--command=true", status=1).stderr
    assert "absent" in record("absent", "--backend=user", "--force", status=1).stderr
    assert (tmp_path / "run.jsonl").read_text() == old


def test_force_spares_the_model(record, tmp_path):
    plant = "step 1\nstate x\nx' = -x\n"
    (tmp_path / "run.jsonl").write_text(plant)
    assert "is the input" in record("run.jsonl", "--backend=user", "--force", status=1).stderr
    assert (tmp_path / "run.jsonl").read_text() == plant


def test_a_failing_command_ends_the_recording(record, tmp_path):
    assert "ended with status 3" in record("--command=exit 3", status=1).stderr
    assert len(lines(tmp_path, "window")) == 3
    assert not lines(tmp_path, "finished")


@pytest.mark.usefixtures("machine")
def test_ctrl_c_restores_the_governor_and_keeps_the_windows(build, tmp_path):
    command = [build / "bin" / "hrpinnctl", "energy", "record", *BRIEF]
    command += [
        "--command",
        "echo running; for i in $(seq 300); do sleep 0.1; done; touch outlived",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert "running\n" in process.stderr
        assert len(lines(tmp_path, "window")) == 3
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert not (tmp_path / "outlived").exists()
    assert process.returncode == 1
    assert (tmp_path / CPUFREQ / "scaling_governor").read_text() == "ondemand"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "MODEL or a --command"),
        ("--command=true --by-hand=1mAh", "--volts"),
        ("--command=true --by-hand=1mA", "the counter's step"),
        ("--command=true --sensor=auto", "at least 5 samples"),
        ("--command=true --rounds=1000", "the limit is 2001"),
    ],
)
def test_bad_usage(record, options, message):
    assert message in record(*options.split(), status=2).stderr
