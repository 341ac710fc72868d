# SPDX-License-Identifier: GPL-2.0 OR MIT
"""An energy recording and an observer that release 0.1.0 wrote give the figures that it gave."""

import json

import pytest


def test_energy_recording(ctl, root):
    words = ("energy", "report", root / "tests/released/energy.jsonl", "--json")
    result = ctl(*words)
    report = json.loads(result.stdout)
    assert (report["idle_w"], report["commands"][0]["j_per_run"]) == pytest.approx((30, 5.0001077))
    assert "--shunt" in result.stderr
    assert json.loads(ctl(*words, "--shunt", 0.1).stdout)["idle_w"] == pytest.approx(3)


def test_observer(ctl, root, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("t,angle\n0,0.3\n0.01,0.3\n0.02,0.29\n0.03,0.28\n")
    words = ("--backend", "user", "--priority", 0, "--hold", 0, "--state", "0,0", "--data", data)
    observer = root / "tests/released/pendulum.observer"
    rows = ctl("loop", "models/pendulum.plant", *words, "--observer", observer).stdout
    last = [float(cell) for cell in rows.splitlines()[-1].split(",")[1:3]]
    assert last == pytest.approx([0.07687049, -0.027026922], rel=1e-5)
