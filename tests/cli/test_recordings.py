# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Logs as instruments save them must give a plant's true parameters."""

import json
import math
import random

import pytest
import scipy.io

PLANT = """step 1 s
state y
input u
parameter g = 0.1 trainable, k = 0.02 trainable
y' = g * u - k * y
"""


def level(t):
    return 5 + 4 * math.sin(7 * (t // 40))


def exact(times, drive=level, start=0.0):
    """Rows of t, u and y for g = 0.2 and k = 0.05. The input is held between them."""
    y, rows = start, []
    for t, later in zip(times, [*times[1:], times[-1]], strict=True):
        rows.append((t, drive(t), y))
        y += (4 * drive(t) - y) * -math.expm1(-0.05 * (later - t))
    return rows


ROWS = exact(range(240))


def text(header, form, rows=ROWS):
    return header + "\n" + "".join(form.format(*row) + "\n" for row in rows)


@pytest.fixture
def fit(ctl, tmp_path):
    def run(files, *options, status=0, within=1e-4):
        (tmp_path / "lag.plant").write_text(PLANT)
        for name, contents in files.items():
            if contents:
                (tmp_path / name).write_text(contents)
        words = ["lag.plant", *files, "-o", "lag.safetensors", "--threads", 1, "--json"]
        result = ctl("train", *words, *options, status=status, cwd=tmp_path)
        if not status:
            found = json.loads(result.stdout)["parameters"]
            assert found == pytest.approx({"g": 0.2, "k": 0.05}, rel=within)
        return result.stderr

    return run


DATED = [(f"2025-02-01 00:{t // 60:02}:{t % 60:02}", u, y) for t, u, y in ROWS]
UNEVEN = sorted(
    {t + random.Random(t).choice([0, 0.3, 0.7]) * bool(t % 40) for t in range(0, 240, 2)}
)
LOGS = {
    "dates": text("time,u,y", "{},{},{}", DATED),
    "lost samples": text("Time,u,y", "{},{},{}", ROWS[:130] + ROWS[133:]),
    "a long gap": text("t,u,y", "{},{},{}", ROWS[:70] + ROWS[130:]),
    "a slow sensor": text("t,u,y", "{},{},{}", [(t, u, "" if t % 5 else y) for t, u, y in ROWS]),
    "slow rows": text("seconds,u,y", "{},{},{}", ROWS[::4]),
    "uneven rows": text("t,u,y", "{},{},{}", exact(UNEVEN)),
    "a preamble": text(
        "Logger\t\nVersion\t2\n\t\nDelta_X\t1\t1\nX_Value\tu\ty\tComment", "{}\t{}\t{}"
    ),
    "a long header": text("X,u,y,Start,Increment,\nSequence,Volt,Volt,0,1", "{},{},{},"),
    "units and a summary": text("t,u,y", "{}000 ms,{} V,{} V") + "\nMean,5,20\n",
    "a killed logger": text("t,u,y", "{},{},{}") + "240,5",
}


@pytest.mark.parametrize("name", LOGS)
def test_no_option_is_needed(fit, name):
    fit({"log.csv": LOGS[name]})


def test_hum_is_filtered_before_the_rows_are_thinned(fit):
    rows = exact([k / 10 for k in range(2400)])
    hummed = [(t, u, y + 3 * math.sin(2 * math.pi * 1.002 * t)) for t, u, y in rows]
    fit({"log.csv": text("t,u,y", "{},{},{}", hummed)}, "--resample", within=0.002)


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_files(fit, tmp_path, compressed):
    t, u, y = zip(*ROWS, strict=True)
    run = {"time": t, "u": u, "y": [[value, 0] for value in y], "short": y[:100], "note": "text"}
    scipy.io.savemat(tmp_path / "log.mat", {"run": run}, do_compression=compressed)
    fit({"log.mat": None}, "-c", "y=y1")
    assert "--lines 1:100" in fit({"log.mat": None}, "-c", "y=short", status=1)
    fit({"log.mat": None}, "-c", "y=short", "--lines", "1:100")
    whole = (tmp_path / "log.mat").read_bytes()
    (tmp_path / "log.mat").write_bytes(whole[: len(whole) // 2])
    assert "damaged" in fit({"log.mat": None}, "-c", "y=y1", status=1)


def test_an_experiment_in_two_files(fit):
    drive = text("t,u", "{0},{1}", ROWS[::40] + ROWS[-1:])
    assert "one experiment" in fit({"u.csv": drive, "y.csv": text("t,y", "{0},{2}", ROWS[3:])})


def test_each_file_has_its_own_constants(fit):
    steps = {
        f"{volts}.csv": text("t,y", "{0},{2}", exact(range(60), lambda _, u=volts: u, 2))
        for volts in (3, 6)
    }
    fit(steps, "--known", "y=2,u=3", "--known", "6.csv:u=6")
    assert "--known u=VALUE" in fit(steps, status=1)
    assert "none of the files" in fit(steps, "--known", "7.csv:u=7", status=2)


def test_named_lines_and_mapped_columns(fit):
    log = "t,u,y\n0,0,0\n1,0,0\n" + text(
        "volts,raw", "{1},{2}", [(t, u, 1e3 * (y + 1)) for t, u, y in ROWS]
    )
    mapping = ("-c", "u=volts", "-c", "y=2", "--scale", "y=0.001", "--offset", "y=-1")
    fit({"log.csv": log}, "--header", 4, *mapping)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (text("Sek,u,y", "{}e-2,{},{}"), [], 'column "Sek" rises like a clock'),
        (text("t,u,y", "{}000,{},{}"), [], "log.csv:3: the rows are 1000 s apart"),
        (text("t,volts,y", "{},{},{}"), [], "--column u="),
        (text("t,u,z", "{},{},{}"), [], "no state or output is measured"),
        (text("t,u,y", "{},{},{}").replace("\n50,", "\n50,x"), [], 'line 52, column "u"'),
        (text("t,u,y", "{},{},{}"), ["--rows", "0:500"], "240 rows"),
    ],
    ids=range(6),
)
def test_doubt_is_refused_with_its_cause(fit, log, options, message):
    assert message in fit({"log.csv": log}, *options, status=1)


def test_an_unknown_signal_is_bad_usage(fit):
    assert "nearest" in fit({"log.csv": LOGS["dates"]}, "-c", "yy=y", status=2)
