# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The HRPINN authors' models against the values that their PyTorch code gave."""

import json
import struct

import pytest
from trajectories import rows_of

WAYS = [[], ["--layers"], ["--backend=reference"]]


@pytest.fixture
def models(corpus):
    found = sorted(corpus.glob("khrp/*.khrp"))
    assert found
    return found


@pytest.mark.parametrize("options", WAYS)
def test_residuals(ctl, models, options):
    for model in models:
        points = model.with_suffix(".residual.csv")
        found = rows_of(ctl("eval", model, points, "--normalized", *options).stdout)
        expected = [row[2] for row in rows_of(points.read_text())]
        assert [row[0] for row in found] == pytest.approx(expected, 1e-4, 1e-4), model.name


@pytest.mark.parametrize("options", WAYS)
def test_rollouts(ctl, models, options):
    for model in models:
        spans = struct.unpack_from("<2f", model.read_bytes(), 24)
        expected = rows_of(model.with_suffix(".rollout.csv").read_text())
        words = ["--backend=user", "--state", "1,0", "--steps", len(expected) - 1, *options]
        found = rows_of(ctl("run", model, *words).stdout)
        for ours, theirs in zip(found, expected, strict=True):
            for a, b, span in zip(ours[1:], theirs[1:], spans, strict=True):
                assert abs(a - b) * 2 / span <= 5e-3, (model.name, theirs[0])


def test_verify_passes(ctl, models):
    for model in models:
        assert json.loads(ctl("verify", model, "--json").stdout)["reference"] == "agrees"
