# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl fit and pinn, judged through eval on points that they never saw."""

import json
import math
import os
import random

import pytest
from trajectories import rows_of

ARCHITECTURES = ["erkan", "chebykan", "kan", "mlp"]


def write(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))
    return path


def bump(x):
    return math.exp(-4 * x * x) * math.cos(5 * x)


def samples(folder, noise, count=50):
    rng = random.Random(7)
    xs = [rng.uniform(-1, 1) for _ in range(count)]
    return write(folder / "data.csv", "xy", [(x, bump(x) + rng.gauss(0, noise)) for x in xs])


def mse(ctl, model, points, truth):
    path = write(model.with_name("points.csv"), "abc"[: len(points[0])], points)
    found = rows_of(ctl("eval", model, path).stdout)
    assert len(found) == len(points)
    return sum((y - truth(*p)) ** 2 for (y,), p in zip(found, points)) / len(points)


def bump_rmse(ctl, model):
    return math.sqrt(mse(ctl, model, [(k / 100,) for k in range(-90, 91)], bump))


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("arch", [*ARCHITECTURES, "fastkan"])
@pytest.mark.parametrize("noise, limit", [(0, 0.002), (0.1, 0.07)])
def test_fit_finds_the_function_and_the_noise(ctl, tmp_path, model, arch, noise, limit):
    result = ctl("fit", samples(tmp_path, noise), "--arch", arch, "-o", model, "--json")
    assert json.loads(result.stdout)["noise"] == pytest.approx(noise, abs=0.025)
    assert bump_rmse(ctl, model) < limit


def test_fit_takes_columns_in_any_units_and_ignores_an_idle_one(ctl, tmp_path, model):
    def friction(speed, load, _):
        return 1e-3 * load * math.tanh(speed / 80)

    def draw(count):
        return [(between(0, 300), between(1e4, 2e4), between(0, 1e-6)) for _ in range(count)]

    between = random.Random(1).uniform
    rows = [(friction(*p), "text", *p) for p in draw(80)]
    data = write(tmp_path / "data.csv", ["friction", "note", "speed", "load", "idle"], rows)
    columns = "--target friction --input speed --input load --input idle".split()
    report = json.loads(ctl("fit", data, *columns, "-o", model, "--json").stdout)
    assert (report["inputs"], report["target"]) == (["speed", "load", "idle"], "friction")
    assert mse(ctl, model, draw(200), friction) < 0.05**2


def test_fit_uses_every_row_of_a_long_table_whatever_the_threads(ctl, tmp_path, model):
    data = samples(tmp_path, 0.1, 12000)
    files = set()
    for threads in "12":
        ctl("fit", data, "-o", model, env={**os.environ, "OMP_NUM_THREADS": threads})
        files.add(model.read_bytes())
    assert len(files) == 1
    assert bump_rmse(ctl, model) < 0.005  # a thousand rows give about 0.01


@pytest.mark.parametrize(
    "recipe, changes",
    [
        ("paper --iterations 600", ["--no-curriculum", "--no-entropy"]),
        ("default", ["--curriculum 0.1", "--entropy 1e-4"]),
    ],
)
def test_each_part_of_erkan_can_be_switched(ctl, tmp_path, model, recipe, changes):
    data = samples(tmp_path, 0.03, 100)
    changes = ["", "--fixed-widths", "--per-edge", "--seed 1", *changes]
    files = set()
    for change in changes:
        ctl("fit", data, "-o", model, "--recipe", *recipe.split(), *change.split())
        assert bump_rmse(ctl, model) < 0.08, change
        files.add(model.read_bytes())
    assert len(files) == len(changes)


def test_a_penalty_is_not_taken_for_noise(ctl, tmp_path, model):
    result = ctl("fit", samples(tmp_path, 0.05), "--entropy", 1e-4, "-o", model, "--json")
    assert json.loads(result.stdout)["noise"] == pytest.approx(0.05, rel=0.25)


def test_a_far_sample_does_not_blur_the_crowd(ctl, tmp_path, model):
    data = samples(tmp_path, 0.03, 80)
    data.write_text(data.read_text() + "200,0\n")
    ctl("fit", data, "-o", model)
    assert bump_rmse(ctl, model) < 0.025


def test_a_constant_is_fitted_exactly(ctl, tmp_path, model):
    ctl("fit", write(tmp_path / "data.csv", "xy", [(k, 3) for k in range(9)]), "-o", model)
    assert mse(ctl, model, [(0.5,), (20,)], lambda x: 3) == 0


@pytest.mark.parametrize(
    "rows, message",
    [
        ([(k, k) for k in range(4)], "found 4 rows"),
        ([(k,) for k in range(9)], "found 0 input columns"),
        ([(k, "nan" if k == 5 else k) for k in range(9)], "line 7"),
        ([(k, 1e35) for k in range(9)], "line 2"),
        ([(1.7e9 + k, math.sin(k / 5)) for k in range(40)], "subtract the offset"),
    ],
)
def test_fit_refuses_and_keeps_the_old_model(ctl, root, tmp_path, model, rows, message):
    data = write(tmp_path / "data.csv", "xy"[: len(rows[0])], rows)
    model.write_bytes(old := (root / "models/vdp_mlp_tiny.safetensors").read_bytes())
    assert message in ctl("fit", data, "-o", model, status=1).stderr
    assert model.read_bytes() == old


def test_fit_does_not_write_over_its_samples(ctl, tmp_path):
    data = samples(tmp_path, 0)
    before = data.read_text()
    assert "data.csv" in ctl("fit", data, "-o", f"{tmp_path}/./data.csv", status=1).stderr
    assert data.read_text() == before


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_oscillator_is_solved_by_the_compiled_program(ctl, model, arch):
    def exact(t):
        w = 2 * math.sqrt(1 - 0.15**2)
        return math.exp(-0.3 * t) * (math.cos(w * t) + 0.3 / w * math.sin(w * t))

    ctl("pinn", "oscillator", "--arch", arch, "-o", model)
    assert mse(ctl, model, [(k / 64,) for k in range(641)], exact) < 1e-9


def test_the_oscillator_follows_its_options(ctl, model):
    options = "--zeta 1 --omega 300 --position -2 --velocity 1000 --duration 20ms"
    ctl("pinn", "oscillator", *options.split(), "-o", model)
    times = [(k / 8192,) for k in range(160)]
    assert mse(ctl, model, times, lambda t: math.exp(-300 * t) * (400 * t - 2)) < 1e-9


def test_the_papers_recipe_lowers_the_oscillators_loss(ctl):
    command = "pinn oscillator --recipe paper --arch chebykan --json --iterations".split()
    first, later = (json.loads(ctl(*command, epochs).stdout)["loss"] for epochs in (1, 500))
    assert later < first / 10


def test_a_viscous_burgers_flow_matches_its_fourier_series(ctl, model):
    """Cole-Hopf's heat equation, solved here by a cosine series instead of by an integral."""
    nu, amplitude, count = 0.2, 1.5, 64
    nodes = [math.pi * (k + 0.5) / count for k in range(count)]
    start = [math.exp(-amplitude / (2 * math.pi * nu) * math.cos(a)) for a in nodes]
    series = [sum(h * math.cos(n * a) for h, a in zip(start, nodes)) for n in range(16)]

    def exact(x, t):
        c = [a * math.exp(-nu * (n * math.pi) ** 2 * t) for n, a in enumerate(series)]
        heat = sum(a * math.cos(n * math.pi * (x - 3)) for n, a in enumerate(c)) - c[0] / 2
        fall = sum(a * n * math.pi * math.sin(n * math.pi * (x - 3)) for n, a in enumerate(c))
        return 2 * nu * fall / heat

    flow = f"--viscosity {nu} --amplitude {amplitude} --left 2 --right 4 --duration 0.5"
    effort = "--widths 4,4 --points 400 --iterations 80"
    report = ctl("pinn", "burgers", *flow.split(), *effort.split(), "-o", model, "--json")
    assert json.loads(report.stdout)["relative_l2"] < 0.002
    points = [(2 + i / 10, j / 10) for i in range(21) for j in range(6)]
    assert mse(ctl, model, points, exact) < 0.002**2


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("oscillator --omega 1000", 1, "at most 200"),
        ("oscillator --widths 1 --grid 2", 1, "no model was written"),
        ("oscillator --arch mlp --activation relu", 2, "second derivative"),
        ("burgers --viscosity 1e-6", 1, "at most 1000"),
        ("burgers --left 1", 2, "--right"),
    ],
)
def test_pinn_refuses(ctl, model, words, status, message):
    assert message in ctl("pinn", *words.split(), "-o", model, status=status).stderr
    assert not model.exists()
