# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The Python package's periodic loop, in-process."""

import threading

import numpy as np
import pytest

COUNTER = """version 1
step 0.002
state x
input u
parameter gain = 1 in [0, 10] tunable
x' = gain * u / 0.002
"""


@pytest.fixture
def counter(hrpinn):
    return hrpinn.parse(COUNTER)


def test_timed_samples_give_the_rollout(hrpinn, counter):
    inputs = 5412345.3 + np.arange(16) / 8
    loop = hrpinn.Loop(counter, 1, cycles=16, timed_samples=True)
    assert all(loop.write_for(k + 1, u) for k, u in enumerate(inputs))
    assert not loop.write_for(1000, 0)
    with loop:
        rows = list(loop)
        assert (loop.status["rows"], loop.status["ended"]) == (16, True)
    assert [row.state[0] for row in rows] == pytest.approx(1 + np.cumsum(inputs), abs=1e-6)
    assert [row.time for row in rows] == pytest.approx(0.002 * np.arange(1, 17))


def rate_after_now(loop):
    loop.read(newest=True)
    first, second = loop.read(), loop.read()
    return round((second.state[0] - first.state[0]) / (second.sequence - first.sequence), 6)


def test_a_running_loop_takes_samples_parameters_and_models(hrpinn, counter):
    with hrpinn.Loop(counter, inputs=1, overrun="skip") as loop:
        assert rate_after_now(loop) == 1
        sample = loop.write(2)
        next(row for row in loop if row.sample == sample)
        assert rate_after_now(loop) == 2
        loop.set(gain=3)
        with pytest.raises(ValueError, match="gain"):
            loop.set(gain=11)
        assert rate_after_now(loop) == 6
        loop.swap(hrpinn.parse(COUNTER.replace("= gain", "= -gain")))
        assert rate_after_now(loop) == -6


def test_a_fault_is_raised_after_its_rows(hrpinn, counter):
    rows = []
    with pytest.raises(hrpinn.BlowUpError), hrpinn.Loop(counter, 0, 1e38) as loop:
        for row in loop:
            rows.append(row.sequence)
    assert rows == [1, 2, 3]


def test_bad_calls_raise(hrpinn, counter):
    for options in (
        {"period": -1},
        {"period": 1},
        {"overrun": "no"},
        {"row_slots": 3},
        {"state": [1, 2]},
    ):
        with pytest.raises(ValueError):
            hrpinn.Loop(counter, **options)
    with hrpinn.Loop(counter, period=30, any_period=True) as loop:
        for sample in np.nan, [1, 2]:
            with pytest.raises(ValueError, match="inputs"):
                loop.write(sample)
        with pytest.raises(TimeoutError):
            loop.read(timeout=0.01)
    with pytest.raises(ValueError, match="closed"):
        loop.write(1)


def test_leaving_the_trained_range_is_reported(hrpinn, root):
    model = hrpinn.load(root / "models/duffing_mlp_tiny.safetensors")
    with pytest.warns(hrpinn.RangeWarning), hrpinn.Loop(model, [50, 0], cycles=1) as loop:
        assert loop.read().left_trained_range


def test_closing_releases_a_reader(hrpinn, counter):
    with hrpinn.Loop(counter, period=30, any_period=True) as loop:
        closer = threading.Timer(0.02, loop.close)
        closer.start()
        with pytest.raises(ValueError, match="closed"):
            while True:
                loop.read()
        closer.join()
