# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl energy report, on synthetic recordings and logs and on the stored recording."""

import json
import random
from xml.etree import ElementTree

import pytest

EPOCH = 1_800_000_000
NAME = '=a`b` "c" <d> 5%s'
# Kind, name, seconds, steps, watts above idle.
LOADS = [
    ("flat-out", NAME, 10, 50_000_000, 0.5),
    ("loop", NAME, 10, 10_000, 0.004),
    ("command", "make", 8, 4, 1.0),
]
MARKER = ("marker", "", 7, 0, 0.4)


def write_recording(path, last_hz=1.5e9):
    """Gives each load's start and end, in seconds since 1970, and its watts."""
    lines = [
        {"format": "hrpinn-energy", "version": 1, "meter": "external", "about": {"synthetic": True}}
    ]
    spans, time, rng = [], 500, random.Random(1)
    for load in [MARKER, *LOADS, *LOADS, MARKER, None]:
        for window in filter(None, [("idle", "", rng.uniform(10, 15), 0, 0), load]):
            kind, name, seconds, steps, watts = window
            line = {"window": kind, "name": name, "steps": steps, "busy_ns": 0}
            for key, value in (("start_ns", time), ("end_ns", time + seconds)):
                line |= {key: round(value * 1e9), f"wall_{key}": round((EPOCH + value) * 1e9)}
            lines.append(line | {"min_hz": 1.5e9, "max_hz": 1.5e9})
            spans.append((EPOCH + time, EPOCH + time + seconds, watts))
            time += seconds + 0.001
    lines[-1]["min_hz"] = last_hz
    path.write_text("".join(json.dumps(line) + "\n" for line in [*lines, {"finished": True}]))
    return spans


def write_log(path, spans, start=-30, end=20, rate=10):
    """The meter's clock is 42 s ahead, and its step is 10 mW."""
    rng = random.Random(2)
    lines = ["timestamp,power_W"]
    for k in range(int((spans[-1][1] - spans[0][0] - start + end) * rate)):
        time = spans[0][0] + start + k / rate
        watts = 3 + sum(w for a, b, w in spans if a <= time < b) + rng.gauss(0, 0.01)
        lines.append(f"{time + 42:.3f},{watts:.2f}")
    path.write_text("\n".join(lines))


@pytest.fixture
def spans(tmp_path):
    spans = write_recording(tmp_path / "run.jsonl")
    write_log(tmp_path / "log.csv", spans)
    return spans


@pytest.fixture
def report(ctl, tmp_path):
    def run(*options, status=0):
        words = ["energy", "report", "run.jsonl", "log.csv", "--json", *options]
        return ctl(*words, status=status, cwd=tmp_path)

    return run


@pytest.mark.usefixtures("spans")
def test_each_kind_of_load_has_its_own_figure(report):
    result = report()
    found = json.loads(result.stdout)
    (step,), (period,), (run,) = found["flat_out"], found["periodic"], found["commands"]
    assert found["recording"] == {"synthetic": True}
    assert found["clock"]["offset_s"] == pytest.approx(42, abs=0.06)
    assert found["idle_w"] == pytest.approx(3, abs=0.002)
    assert step["model"] == NAME
    assert step["j_per_step"] == pytest.approx(1e-7, rel=0.01)
    assert 0.97e-7 < step["low_j"] < 1e-7 < step["high_j"] < 1.03e-7
    assert run["j_per_run"] == pytest.approx(2, rel=0.02)
    assert [row["board_w"] for row in found["power"]] == pytest.approx([3.5, 3.004, 4], abs=0.02)
    assert period["j_per_period"] is period["low_j"] is None
    assert 4e-6 < period["high_j"] < 2e-5
    assert "only an upper bound" in result.stderr


@pytest.mark.usefixtures("spans")
def test_the_picture_shows_names_as_they_are(report, tmp_path):
    report("--plot", "trace.svg")
    texts = [
        text.strip() for text in ElementTree.parse(tmp_path / "trace.svg").getroot().itertext()
    ]
    assert {f"flat-out: {NAME}", f"loop: {NAME}", "command: make", "marker"} <= set(texts)


def test_a_log_without_the_pattern_is_refused(report, spans, tmp_path):
    write_log(tmp_path / "log.csv", [(a, b, 0) for a, b, _ in spans])
    assert "pattern of load and idle is not in the log" in report(status=1).stderr


def test_a_log_with_the_pattern_twice_needs_a_choice(report, spans, tmp_path):
    write_log(tmp_path / "log.csv", spans + [(a + 300, b + 300, w) for a, b, w in spans])
    assert "fits the log both" in report(status=1).stderr
    found = json.loads(report("--from", "280").stdout)
    assert found["clock"]["recording_starts_at_s"] == pytest.approx(330, abs=0.1)


def test_a_log_that_ends_early_needs_its_offset(report, spans, tmp_path):
    write_log(tmp_path / "log.csv", spans, end=-60)
    assert "add --offset=30.0" in report(status=1).stderr
    result = report("--offset=30.0")
    assert "make (command): the meter missed 1 of its 2 windows" in result.stderr
    assert json.loads(result.stdout)["commands"][0]["j_per_run"] == pytest.approx(2, rel=0.02)


def test_a_slow_meter_is_refused(report, spans, tmp_path):
    write_log(tmp_path / "log.csv", spans, rate=0.2)
    assert "a value every 5 s" in report(status=1).stderr


@pytest.mark.usefixtures("spans")
def test_different_frequencies_are_refused(report, tmp_path):
    write_recording(tmp_path / "run.jsonl", last_hz=7.5e8)
    assert "750 MHz in window 17 (idle) and 1500 MHz" in report(status=1).stderr
    assert json.loads(report("--any-frequency").stdout)["cpu_mhz"] is None


@pytest.mark.usefixtures("spans")
def test_a_killed_recording_keeps_its_whole_windows(report, tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("\n".join(path.read_text().splitlines()[:12])[:-30])
    result = report()
    assert "using its first 9 windows" in result.stderr
    assert json.loads(result.stdout)["flat_out"][0]["j_per_step"] == pytest.approx(1e-7, rel=0.01)


@pytest.mark.usefixtures("spans")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "line 1: found a recording of version 2"),
        ("{", "time,power", "line 1: expected a recording"),
        ('"marker"', '"idle"', "line 3: found a window that is idle"),
        ('"marker"', '"maker"', 'the nearest that is known is "marker"'),
        ('"steps": 4', '"steps": 0', "line 9: found 0 steps"),
        ('"end_ns": ', '"end_ns": -', "line 2: found a window from"),
        ('"steps"', '"x": "' + "x" * 2**20 + '", "steps"', "line 2: found more than 1048576"),
    ],
    ids=range(7),
)
def test_damaged_recordings(report, tmp_path, old, new, message):
    path = tmp_path / "run.jsonl"
    path.write_text(path.read_text().replace(old, new, 1))
    assert message in report(status=1).stderr


@pytest.mark.usefixtures("spans")
def test_an_outside_meter_needs_its_log(ctl, tmp_path):
    assert "LOG" in ctl("energy", "report", tmp_path / "run.jsonl", status=2).stderr


def test_a_stored_recording_of_version_1(ctl):
    """Made in the guest, where a command set an emulated INA226 from 3 W to 4 W for 1.1 s."""
    result = ctl("energy", "report", "tests/fuzz/recording/version-1.jsonl", "--json")
    found = json.loads(result.stdout)
    assert "QEMU" in found["recording"]["emulated"]
    assert found["idle_w"] == pytest.approx(3)
    assert found["commands"][0]["j_per_run"] == pytest.approx(1.1, rel=0.01)
    assert found["flat_out"][0]["steps_per_s"] == pytest.approx(210000 / 1.0094415)
    assert found["periodic"][0]["high_j"] == pytest.approx(0.05 / 99 * 1.0006499)
