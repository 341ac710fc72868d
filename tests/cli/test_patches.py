# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A table of patches follows its network everywhere, also where that has a narrow feature."""

import io
import json

import checkpoints as ck
import numpy as np
import pytest


def bump(rng, centre, width):
    """A gentle tanh network, but for one unit that rises only in a box around the centre."""
    inputs = len(centre)
    walls = np.repeat(np.eye(inputs), 2, axis=0) * 4 / width
    first = np.vstack([walls, rng.uniform(-0.5, 0.5, (3, inputs))])
    bias = np.r_[-walls @ centre + np.tile([2, -2], inputs), rng.uniform(-0.5, 0.5, 3)]
    # The walls cancel in pairs away from the centre, and the unit is saturated on any one slab.
    second = np.array([[*np.tile([6, -6], inputs), 0, 0, 0], [*[0] * 2 * inputs, 0.6, -0.4, 0.5]])
    return [first, bias, second, np.array([4.0 - 12 * inputs, 0.1])]


def network(ctl, tmp_path, arrays):
    arrays = [a.astype("f4").astype(float) for a in (*arrays, np.array([[0.5, 1]]), np.ones(1))]
    names = [f"{2 * n}.{what}" for n in range(3) for what in ("weight", "bias")]
    source = ck.save(tmp_path / "source.safetensors", dict(zip(names, arrays)))
    ctl("import", source, "--activation", "tanh", "-o", tmp_path / "m.safetensors")

    def formula(x):
        x = np.tanh(np.tanh(x @ arrays[0].T + arrays[1]) @ arrays[2].T + arrays[3])
        return x @ arrays[4].T + arrays[5]

    return tmp_path / "m.safetensors", formula


def evaluate(ctl, model, points):
    np.savetxt(path := model.with_name("points.csv"), points, delimiter=",", fmt="%.9g")
    output = ctl("eval", model, path, "--backend", "user").stdout
    return np.loadtxt(io.StringIO(output), delimiter=",", skiprows=1, ndmin=2)


@pytest.mark.parametrize("inputs", [2])
@pytest.mark.parametrize("width", [0.002, 0.008, 0.02, 0.05])
def test_a_narrow_bump_is_kept(ctl, tmp_path, inputs, width):
    rng = np.random.default_rng([inputs, int(1000 * width)])
    centre = rng.uniform(-0.8, 0.8, inputs)
    model, formula = network(ctl, tmp_path, bump(rng, centre, width))
    near = centre + rng.uniform(-width, width, (2000, inputs))
    points = np.vstack([near, rng.uniform(-1, 1, (2000, inputs))]).astype("f4").astype(float)
    expected = formula(points)
    assert np.ptp(expected[:2000]) > 0.5
    assert json.loads(ctl("info", model, "--json").stdout)["method"] == "patches"
    assert np.abs(evaluate(ctl, model, points) - expected).max() < 1e-4 * np.abs(expected).max()
