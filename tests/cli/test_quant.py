# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl quant."""

import csv
import json

import checkpoints as ck
import numpy as np
import pytest

MODEL = "models/duffing_kan_very_small.safetensors"


def study(ctl, model, *options):
    return json.loads(ctl("quant", model, "--json", *options).stdout)["results"]


def median_steps(ctl, model):
    """At 8 bits: compensated weights, then per-tensor ones."""
    rows = study(ctl, model, "--bits", 8, "--mode", "weights_only")
    assert [row["scheme"] for row in rows] == ["compensated", "tensor"]
    return [row["median_step"] for row in rows]


def test_the_per_tensor_scheme_is_the_authors(ctl, corpus):
    tables = sorted((corpus / "khrp").glob("*.quant.csv"))
    assert len(tables) >= 10
    for table in tables:
        model = table.with_name(table.name.replace("quant.csv", "khrp"))
        low, high = np.frombuffer(model.read_bytes()[-8:], "<f4")
        expected = np.loadtxt(table, delimiter=",", skiprows=1)
        for bits, column in (16, 2), (8, 3):
            options = f"--scheme tensor --mode residual_only --bits {bits} --normalized".split()
            found = np.loadtxt(ctl("quant", model, *options, "--eval", table).stdout.split()[1:])
            steps = (found - expected[:, column]) / (max(high, 0) - min(low, 0)) * (2**bits - 1)
            assert abs(steps.round()).max() <= 1


@pytest.mark.parametrize(
    ("name", "step", "r2"),
    [("duffing_kan_very_small", 6.5, -0.10), ("duffing_mlp_tiny", 282, 0.92)],
)
def test_the_papers_five_modes(ctl, corpus, name, step, r2):
    rows = study(ctl, corpus / f"khrp/{name}.khrp", "--bits", 8, "--scheme", "tensor")
    assert (rows[0]["mode"], rows[0]["median_step"], round(rows[0]["r2"], 2)) == ("full", step, r2)
    with (corpus / "published/aggregated_attribution_i8.csv").open() as file:
        published = {row["qmode"]: row for row in csv.DictReader(file) if row["model"] == name}
    assert len(rows) == len(published) == 5
    for row in rows:
        assert row["diverged"] == float(published[row["mode"]]["diverged_frac"])
        assert row["median_mse"] == pytest.approx(float(published[row["mode"]]["median_mse"]), 0.02)


def check_dependable(ctl, model):
    ours, per_tensor = median_steps(ctl, model)
    assert ours > 2000 if model.name.startswith("duffing") else ours >= 2 * per_tensor


NAMES = ["duffing_kan_very_small", "duffing_kan_small", "vdp_kan_very_small", "vdp_mlp_tiny"]


@pytest.mark.parametrize("name", NAMES)
def test_eight_bits_are_dependable_for_the_authors_models(ctl, corpus, name):
    check_dependable(ctl, corpus / f"khrp/{name}.khrp")


@pytest.mark.parametrize("name", [*NAMES, "vdp_kan_small", "vdp_kan_wide", "vdp_kan_deep"])
def test_eight_bits_are_dependable_for_our_models(ctl, root, name):
    check_dependable(ctl, root / f"models/{name}.safetensors")


def test_the_default_study_has_every_width(ctl):
    rows = study(ctl, MODEL, "--steps", 50)
    assert [row["bits"] for row in rows] == [bits for bits in (16, 8, 6, 4) for _ in range(6)]
    errors = [row["rms_error"] for row in rows if row["scheme"] == "compensated"]
    assert errors == sorted(errors)


def test_a_quantised_model_is_bytes_times_scales_and_runs(ctl, root, tmp_path):
    path = tmp_path / "eight.safetensors"
    (row,) = study(ctl, MODEL, "--bits", 8, "-o", path)
    tensors, metadata = ck.load(path)
    assert tensors["layers.0.weight"].dtype == np.int8
    assert tensors["layers.0.weight_scale"].shape == (2, 1, 4)
    assert row["weight_bytes"] == sum(t.nbytes for k, t in tensors.items() if "knots" not in k)
    for name in [name for name in tensors if name.endswith("weight")]:
        tensors[name] = tensors[name] * tensors.pop(name + "_scale")
    del metadata["quantization"]
    floats = ck.save(tmp_path / "floats", tensors, metadata=metadata)

    def rollout(model):
        text = ctl("run", model, "--state", "1,0.5", "--steps", 500, "--backend", "user").stdout
        return np.loadtxt(text.split()[1:], delimiter=",")

    assert (rollout(path) == rollout(floats)).all()
    assert 0 < abs(rollout(path) - rollout(root / MODEL)).max() < 0.02


def test_own_starts_points_and_inputs(ctl, tmp_path):
    layers = [("0.", *ck.linear(np.random.default_rng(0), 3, 2))]
    source, model = ck.save(tmp_path / "in", ck.chain(*layers)[0]), tmp_path / "tanks"
    scaling = "--input-offset 5 --input-scale 5 --output-scale 0.01 --activation none".split()
    ctl("import", source, "--plant", "models/tanks.plant", *scaling, "-o", model)
    log = tmp_path / "log.csv"
    log.write_text("pump,lower,upper\n" + "".join(f"{k % 7},{k % 5},{k % 9}\n" for k in range(30)))
    options = ["--starts", log, "--calibrate", log, "--inputs", log, "--bits", 4, "--json"]
    report = json.loads(ctl("quant", model, *options).stdout)
    assert (report["starts"], report["steps"]) == (30, 29)
    assert all(row["median_mse"] > 0 and "r2" not in row for row in report["results"])
    log.write_text("t,upper,pump\n0,1,2\n")
    assert "lower" in ctl("quant", model, "--calibrate", log, status=1).stderr


def test_refusals(ctl, tmp_path):
    assert "no network" in ctl("quant", "models/pendulum.plant", status=1).stderr
    assert (
        "emulated" in ctl("quant", MODEL, "--mode", "full", "-o", tmp_path / "a", status=2).stderr
    )
    assert "more than" in ctl("quant", MODEL, "--steps", 10**7, status=1).stderr
