# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl bench: what it counts and restores. No test here depends on a time."""

import json
import os
import signal
import subprocess
import time

import pytest
from trajectories import Duffing, write_plant

SHORT = ["--calls", "2048", "--rounds", "2", "--warm-up", "1", "--round-limit", "60"]


def test_each_mode_on_each_backend(ctl, tmp_path):
    model = Duffing(tmp_path / "duffing.khrp").path
    report = json.loads(ctl("bench", model, "--backend", "user,reference", *SHORT, "--json").stdout)
    rows = {(row["mode"], row["backend"]): row for row in report["results"]}
    assert len(rows) == 8
    assert report["cost_of_measuring_ns"] > 0
    for row in rows.values():
        assert row["samples"] * row["each_of"] == 4096
        assert 0 < row["median_ns"] <= row["p99_ns"] <= row["p99.9_ns"] <= row["max_ns"]
        assert sum(bucket["count"] for bucket in row["histogram"]) == row["samples"]
    assert rows["step", "user"]["checksum"] == rows["call", "user"]["checksum"]
    assert rows["step", "user"]["checksum"] != rows["closed-loop", "user"]["checksum"]


def test_blow_up_costs_only_its_row(ctl, tmp_path):
    plant = write_plant(tmp_path, "step 0.1", "state x", "x' = 1 + x^2")
    result = ctl("bench", plant, "--backend", "user", *SHORT, "--json", status=1)
    assert "closed-loop, user: blew up at step" in result.stderr
    assert [row["mode"] for row in json.loads(result.stdout)["results"]] == ["step", "call"]


def test_mode_that_does_not_apply_is_refused(ctl):
    result = ctl("bench", "models/pendulum.plant", "--mode", "residual", status=1)
    assert "nothing to time" in result.stderr


@pytest.fixture
def governor(tmp_path, monkeypatch):
    folder = tmp_path / f"sys/devices/system/cpu/cpu{max(os.sched_getaffinity(0))}/cpufreq"
    folder.mkdir(parents=True)
    (folder / "scaling_cur_freq").write_text("1500000\n")
    (folder / "scaling_governor").write_text("ondemand\n")
    monkeypatch.setenv("HRPINN_SYSROOT", str(tmp_path))
    return lambda: (folder / "scaling_governor").read_text().strip()


def test_governor_is_pinned_reported_and_restored(ctl, governor):
    report = json.loads(ctl("bench", "models/pendulum.plant", *SHORT, "--json").stdout)
    assert (report["governor"], report["lowest_mhz"]) == ("performance", 1500)
    assert governor() == "ondemand"


def test_governor_is_restored_on_ctrl_c(build, root, governor):
    command = [build / "bin/hrpinnctl", "bench", root / "models/pendulum.plant", "--calls=3e6"]
    with subprocess.Popen([*command, "--backend=reference"], stdout=subprocess.PIPE) as process:
        while governor() != "performance" and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b""
    assert process.returncode == 1
    assert governor() == "ondemand"
