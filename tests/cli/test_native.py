# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Native code in a process gives the interpreter's bits."""

import os
import random
from pathlib import Path

import checkpoints as ck
import numpy as np
import pytest

EVERYTHING = Path(__file__).with_name("everything.plant")
FORMS = [
    "({} + {})", "({} - {})", "{} * {}", "{} / (1.5 + sin({}))", "sin({})", "cos(1e9 * {})",
    "tanh(30 * {})", "exp(-900 * abs({}))", "log(1e-3 + abs({}))", "sqrt(abs({}))", "min({}, {})",
    "atan2({}, {})", "if({} < {}, {}, {})", "floor({})", "1 / sqrt(1 + ({})^2)",
]  # fmt: skip


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HRPINN_NATIVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "u", f"{rng.uniform(0.1, 2):.3f}"])
    form = rng.choice(FORMS)
    return form.format(*(formula(rng, depth - 1) for _ in range(form.count("{}"))))


def assert_same_bits(hrpinn, path, **options):
    """In a rollout, in single steps and in a batch, with inputs that leave any table."""
    plain, native = hrpinn.load(path, **options), hrpinn.load(path, native=True, **options)
    rng = np.random.default_rng(0)
    state = rng.uniform(0.1, 0.9, len(plain.states))
    inputs = rng.normal(0, 1, (19, 40, len(plain.inputs)))
    rows = [model.rollout(state, inputs=inputs[0], steps=39) for model in (plain, native)]
    assert rows[0].tobytes() == rows[1].tobytes()
    assert np.ptp(rows[0], axis=0).max() > 0
    batches = [model.batch(state, inputs=inputs, steps=39) for model in (plain, native)]
    assert np.asarray(batches[0].rows).tobytes() == np.asarray(batches[1].rows).tobytes()


def test_every_op_of_the_physics(hrpinn):
    assert_same_bits(hrpinn, EVERYTHING)


@pytest.mark.parametrize("seed", range(4))
def test_random_plants(hrpinn, tmp_path, seed):
    rng = random.Random(seed)
    lines = ["step 1 ms", f"integrator {['rk4', 'heun', 'euler', 'rk4'][seed]}", "state a, b, c"]
    lines += ["input u", f"output y = {formula(rng, 3)}"]
    lines += [f"next {name} = sin({formula(rng, 3)})" for name in "c"]
    lines += [f"{name}' = tanh({formula(rng, 3)}) - {name}" for name in "ab"]
    (tmp_path / "p.plant").write_text("\n".join(lines))
    assert_same_bits(hrpinn, tmp_path / "p.plant")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("widths", "activation"),
    [((2, 8, 2), "relu"), ((3, 20, 20, 1), "relu"), ((2, 8, 1), "tanh"), ((3, 24, 2), "tanh"),
     ((4, 9, 1), "silu")],
)  # fmt: skip
def test_networks_and_their_tables(hrpinn, ctl, tmp_path, widths, activation):
    rng = np.random.default_rng(1)
    tensors = {}
    for n, (wide, out) in enumerate(zip(widths, widths[1:])):
        tensors[f"{2 * n}.weight"] = rng.uniform(-1, 1, (out, wide)) / np.sqrt(wide)
        tensors[f"{2 * n}.bias"] = rng.uniform(-0.3, 0.3, out)
    features = ", ".join(["x", "u / 2", "v", "x * v"][: widths[0]])
    plant = f"step 10 ms\nstate x, v\ninput u\nresidual r[{widths[-1]}] = network({features})\n"
    (tmp_path / "p.plant").write_text(plant + "x' = v\nv' = sum(r) - sin(x) + u\n")
    source, model = ck.save(tmp_path / "net.st", tensors), tmp_path / "m.safetensors"
    scales = [
        "--input-scale",
        ",".join("1" * widths[0]),
        "--output-scale",
        ",".join("1" * widths[-1]),
    ]
    joined = ["--plant", tmp_path / "p.plant", *scales]
    ctl("import", source, "--activation", activation, *joined, "-o", model)
    assert_same_bits(hrpinn, model)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "layers"), [("duffing_kan_deep", True), ("silverbox", False)])
def test_kans(hrpinn, root, name, layers):
    assert_same_bits(hrpinn, root / f"models/{name}.safetensors", layers=layers)


def test_a_second_run_builds_nothing(ctl, cache):
    run = ("run", EVERYTHING, "--hold", "u=1", "--steps", 20, "--backend", "user")
    expected = ctl(*run).stdout
    assert ctl(*run, "--native").stdout == expected
    assert ctl(*run, "--native", env=os.environ | {"CC": "false"}).stdout == expected
    assert len(list(cache.iterdir())) == 1


def test_a_missing_compiler_is_named(ctl):
    run = ("run", EVERYTHING, "--hold", "u=1", "--steps", 1, "--backend", "user", "--native")
    message = ctl(*run, env=os.environ | {"CC": "absent-cc"}, status=1).stderr
    assert "not installed" in message and "absent-cc" in message


def test_code_that_does_not_match_its_program_is_refused(ctl, tmp_path):
    ctl("export", EVERYTHING, "-o", tmp_path / "m.so")
    run = ("run", tmp_path / "m.so", "--hold", "u=1", "--steps", 1, "--backend", "user", "--native")
    ctl(*run)
    ctl("export", EVERYTHING, "-o", tmp_path / "own.program")
    ctl("export", EVERYTHING, "--set", "gain=3", "-o", tmp_path / "other.program")
    own, other = ((tmp_path / f"{name}.program").read_bytes() for name in ("own", "other"))
    assert len(own) == len(other)
    (tmp_path / "m.so").write_bytes((tmp_path / "m.so").read_bytes().replace(own, other))
    assert "does not match" in ctl(*run, status=1).stderr
