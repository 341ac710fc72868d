# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl selftest without the module. The guests run the rest of it."""

import json
from pathlib import Path

import pytest


@pytest.mark.skipif(Path("/dev/hrpinn").exists(), reason="the module is loaded")
def test_without_the_module_it_fails_and_still_reports(ctl, root, tmp_path):
    plant = root / "models/tanks.plant"
    assert "check failed" in ctl("selftest", "-d", "0.1s", plant, status=1, cwd=tmp_path).stderr
    report = json.loads((tmp_path / "hrpinn-selftest.json").read_text())
    assert [(check["check"], check["result"]) for check in report["checks"]] == [
        ("module", "failed")
    ]
    assert report["models"][-1]["model"] == str(plant)
    assert all(model["user_ns"] > 0 and model["kernel_ns"] is None for model in report["models"])
    assert report["not_measured"]["interrupt"] == "no module"
    assert report["doctor"]["device"]["status"] == "problem"


def test_only_an_older_report_is_replaced(ctl, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    assert "holds JSON" in ctl("selftest", "-o", tmp_path / "notes.json", status=1).stderr
