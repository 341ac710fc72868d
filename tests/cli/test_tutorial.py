# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Runs the tutorial's commands as the page has them."""

import csv
import json
import os
import re
import subprocess
import textwrap

import pytest

# Stands in for the board: no module, a sensor that is a file, and windows that are short.
DESKTOP = """
sudo() {
    case "$*" in
    *" record "*) "${@/#ina226/$PWD/hwmon0}" --backend user --window 0.5 --rounds 1 --rate 50 ;;
    *) "$@" --backend user --catch-up 1e6 ;;
    esac
}
"""


def test_tutorial(ctl, root, build, tmp_path):
    page = (root / "Documentation/tutorial.rst").read_text()
    blocks = re.findall(r"code-block:: sh\n\n((?:   .*\n)+)", page)
    assert len(blocks) == page.count("code-block")
    (tmp_path / "models").symlink_to(root / "models")
    (tmp_path / "hwmon0").mkdir()
    (tmp_path / "hwmon0/name").write_text("ina226\n")
    (tmp_path / "hwmon0/power1_input").write_text("3000000\n")
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", DESKTOP + textwrap.dedent("".join(blocks))],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{build}/bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert "j_per_period" in result.stdout
    assert float(re.search(r"inertia: +(\S+)", result.stderr)[1]) == pytest.approx(1.2e-4, rel=0.01)

    score = ctl("score", "motor.safetensors", "test.csv", "--json", cwd=tmp_path)
    assert json.loads(score.stdout)["free_run"][0]["rmse"] < 0.4
    rig = ctl("run", "models/motor_rig.plant", "--hold", 6, "--steps", 1000, "--backend", "user")
    rows = list(csv.DictReader((tmp_path / "loop.csv").read_text().splitlines()))
    assert len(rows) == 1000
    assert float(rows[-1]["speed"]) == pytest.approx(float(rig.stdout.split(",")[-1]), rel=0.01)
    assert len((tmp_path / "watch.csv").read_text().splitlines()) > 3000
    closed = list(csv.DictReader((tmp_path / "closed.csv").read_text().splitlines()))
    assert float(closed[-1]["speed"]) == pytest.approx(100, rel=0.01)


def test_tutorial_in_the_guest(root):
    page = (root / "Documentation/tutorial.rst").read_text()
    command = re.search(r"::\n\n(   scripts/vm .*\n(?:   .*\n)+)", page)[1]
    result = subprocess.run(
        ["sh", "-c", command], cwd=root, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    held, killed = re.findall(r"duty (\S+), speed (\S+)", result.stdout)
    assert float(held[0]) > 0.3
    assert float(held[1]) == pytest.approx(100, abs=1)
    assert float(killed[0]) == 0
