# SPDX-License-Identifier: GPL-2.0 OR MIT
"""State dicts that leave a choice, which the user or the check has to settle."""

import json

import checkpoints as ck
import numpy as np
import pytest
from test_import import POINTS, agrees, make, refusal, small_mlp, write_csv  # noqa: F401

# ruff: noqa: F811


def step(function):
    return "", {}, function


def batch_norm(rng, width):
    t = {name: ck.draw(rng, width) for name in ("weight", "bias", "running_mean")}
    t |= {"running_var": 1 + ck.draw(rng, width) ** 2, "num_batches_tracked": np.array(7.0)}
    spread = np.sqrt(t["running_var"] + 1e-5)
    return t, lambda x: (x - t["running_mean"]) / spread * t["weight"] + t["bias"]


def group_norm(rng, width, groups):
    t = {"weight": ck.draw(rng, width), "bias": ck.draw(rng, width)}

    def function(x):
        x = x.reshape(len(x), groups, -1)
        z = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
        return z.reshape(len(x), -1) * t["weight"] + t["bias"]

    return t, function


def norm_then_activation(rng):
    first, norm = ("0.", *ck.linear(rng, 3, 8)), ("1.", *batch_norm(rng, 8))
    return ck.chain(first, norm, step(np.tanh), ("3.", *ck.linear(rng, 8, 2)))


def activation_then_norm(rng):
    first = "0.", *ck.linear(rng, 3, 8, np.tanh)
    return ck.chain(first, ("2.", *batch_norm(rng, 8)), ("3.", *ck.linear(rng, 8, 2)))


def with_dropout(rng):
    first = "0.", *ck.linear(rng, 3, 8, np.tanh)
    return ck.chain(first, ("2.", *batch_norm(rng, 8)), ("4.", *ck.linear(rng, 8, 2)))


def groups(rng, count=2):
    first, norm = ("0.", *ck.linear(rng, 3, 8)), ("1.", *group_norm(rng, 8, count))
    return ck.chain(first, norm, step(np.tanh), ("3.", *ck.linear(rng, 8, 2)))


def one_group(rng):
    return groups(rng, 1)


def activation_first(rng):
    layers = ("1.", *ck.linear(rng, 3, 4, np.tanh)), ("3.", *ck.linear(rng, 4, 1))
    return ck.chain(step(np.tanh), *layers)


def statistics(rng):
    t = {
        "obs.mean": ck.draw(rng, 1, 3),
        "obs.var": 1 + ck.draw(rng, 1, 3) ** 2,
        "obs.count": np.ones(()),
    }
    t |= {"y_mean": ck.draw(rng, 1), "y_std": np.array([3.0])}
    before = "", t, lambda x: (x - t["obs.mean"]) / np.sqrt(t["obs.var"] + 0.01)
    return ck.chain(before, ("net.", *small_mlp(rng)), step(lambda y: 3 * y + t["y_mean"]))


@pytest.mark.parametrize("maker", [norm_then_activation, activation_then_norm])
def test_the_numbers_place_a_batch_norm(agrees, tmp_path, maker):
    tensors, function = make(maker)
    agrees(ck.save(tmp_path / "in", tensors), function, "--activation", "tanh")


@pytest.mark.parametrize(
    ("maker", "options"),
    [
        (with_dropout, "--activation-place before-norm"),
        (groups, "--norm-groups 2"),
        (one_group, "--norm-groups 1"),
        (activation_first, "--input-activation tanh"),
        (statistics, "--input-statistics obs.mean,obs.var,0.01 --output-statistics y_mean,y_std"),
    ],
)
def test_a_choice_is_stated_or_checked(agrees, refusal, tmp_path, maker, options):
    tensors, function = make(maker)
    source, tanh = ck.save(tmp_path / "in", tensors), ["--activation", "tanh"]
    assert options.split()[0] in refusal(source, *tanh)
    agrees(source, function, *tanh, *options.split())
    rows = write_csv(tmp_path / "rows.csv", POINTS[::-1] / 2, function(POINTS[::-1] / 2))
    agrees(source, function, *tanh, "--check", rows)
    assert "above the tolerance" in refusal(source, "--activation", "relu", "--check", rows)


def test_one_part_is_taken(ctl, agrees, refusal, tmp_path):
    rng = np.random.default_rng(0)
    actor, function = ck.chain(("actor.", *small_mlp(rng)))
    others = ck.chain(("critic.", *norm_then_activation(rng)))[0] | {"log_std": np.zeros(1)}
    source, tanh = ck.save(tmp_path / "in", actor | others), ["--activation", "tanh"]
    assert "--part" in refusal(source, *tanh)
    assert "no module has such a name" in refusal(source, *tanh, "--part", "act")
    agrees(source, function, *tanh, "--order", "actor.0,actor.2")
    agrees(source, function, *tanh, "--part", "actor")
    report = ctl("import", source, *tanh, "--part", "actor", "-o", tmp_path / "model", "--json")
    assert "critic.0.weight" in json.loads(report.stdout)["left_out"]


@pytest.mark.parametrize("size", [1e-5, 1e5])
def test_the_check_scales_with_each_output(ctl, refusal, tmp_path, size):
    tensors, function = ck.chain(("0.", *ck.linear(np.random.default_rng(0), 3, 2)))
    tensors = {name: (t.T * [1, size]).T for name, t in tensors.items()}
    source, expected = ck.save(tmp_path / "in", tensors), function(POINTS) * [1, size]
    options = ["--activation", "none", "--check", tmp_path / "rows.csv"]
    write_csv(options[-1], POINTS, expected + [0, 1e-5 * size])
    ctl("import", source, *options)
    write_csv(options[-1], POINTS, expected + [0, 1e-3 * size])
    assert "output 1 is" in refusal(source, *options)


def test_a_policy_keeps_its_names(ctl, refusal, tmp_path):
    source, model = ck.save(tmp_path / "in", make(small_mlp)[0]), tmp_path / "model"
    options = ["--activation", "tanh", "--output-names", "force", "--input-names"]
    ctl("import", source, *options, "angle, v[2]", "-o", model)
    assert [port["name"] for port in json.loads(ck.load(model)[1]["inputs"])] == [
        "angle",
        "v_0",
        "v_1",
    ]
    assert "too many names" in refusal(source, *options, "v[4]")
    assert "too few names" in refusal(source, *options, "a,b")
    assert "the name force" in refusal(source, *options, "a,b,force")
    assert "expected a short name" in refusal(source, *options, "a,b,=1+1")
