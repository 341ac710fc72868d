# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Training, scoring and fitting from Python."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

LAG = "step 0.1 s\nstate x\ninput u\nparameter k = 1 trainable\nx' = k * (u - x)\n"
RANDOM = np.random.default_rng(0)
U = np.repeat(RANDOM.uniform(-1, 1, 20), 20)
X = lfilter([0, 1 - np.exp(-0.2)], [1, -np.exp(-0.2)], U) + RANDOM.normal(0, 0.01, 400)


@pytest.fixture
def model(hrpinn):
    return hrpinn.parse(LAG, backend="user")


def test_arrays_a_frame_and_a_file_give_what_the_command_gives(hrpinn, model, ctl, tmp_path):
    frame = pd.DataFrame({"u": U, "x": X}, pd.date_range("2026-01-01", periods=400, freq="100ms"))
    data, plant = tmp_path / "data.csv", tmp_path / "plant"
    frame.to_csv(data, index=False)
    plant.write_text(LAG)
    wanted = json.loads(ctl("train", plant, data, "-o", tmp_path / "m", "--json").stdout)
    renamed = hrpinn.Recordings({"u": U, "raw": 1e3 * X}, columns={"x": "raw"}, scale={"x": 1e-3})
    for table in {"u": U, "x": X}, frame, data, renamed:
        found = hrpinn.train(model, table)
        assert found.parameters == pytest.approx(wanted["parameters"], rel=1e-9)
        assert found.standard_errors == pytest.approx(wanted["standard_errors"], rel=1e-6)
    assert found.model.parameters["k"] == pytest.approx(2, rel=0.01) and model.parameters["k"] == 1
    assert hrpinn.score(found.model, frame)["free_run"][0]["rmse"] == pytest.approx(0.01, rel=0.15)


def test_progress_can_cancel(hrpinn, model):
    def stop(fraction, text):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hrpinn.train(model, {"u": U, "x": X}, progress=stop)


def test_bad_arguments_raise(hrpinn, model):
    good = {"u": U, "x": X}
    for data, options in [
        ({"u": U, "x": X[1:]}, {}),
        ({"u": U, "x": X * np.nan}, {}),
        ({"u": U[:0], "x": X[:0]}, {}),
        ({"x": X}, {}),
        (X, {}),
        ([], {}),
        (good, {"window": -1}),
        (good, {"validation": float("nan")}),
        (good, {"state": [np.inf]}),
        (good, {"delay": {"v": 1}}),
        (good, {"network": hrpinn.Network("perceptron")}),
    ]:
        with pytest.raises(hrpinn.Error):
            hrpinn.train(model, data, **options)
    with pytest.raises(hrpinn.Error):
        hrpinn.fit(X * np.nan, X)


def test_a_bare_network_is_fitted(hrpinn):
    found = hrpinn.fit(X[:100], np.sin(3 * X[:100]), iterations=9)
    assert found.report["rmse"] < 1e-3 and found.report["rows"] == 100
