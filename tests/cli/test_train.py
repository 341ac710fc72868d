# SPDX-License-Identifier: GPL-2.0 OR MIT
"""simulate, train, score, plot and the HRPINN paper's study."""

import csv
import io
import json
import math
import os
import random
import signal
import subprocess
import time

import pytest

PAPER = {
    "kan_very_small": (0.914, 0.743),
    "kan_small": (0.874, 0.785),
    "kan_wide": (0.468, -0.602),
    "kan_deep": (0.655, 0.754),
    "mlp_tiny": (0.906, 0.622),
    "mlp_small": (0.937, 0.879),
    "mlp_medium": (0.951, 0.879),
    "mlp_large": (0.932, 0.898),
}
PENDULUM = """version 1
step 20 ms
state angle wraps
state rate
input u
angle' = rate
"""
TRUTH = PENDULUM + "rate' = 2 * u - 12 * sin(angle) - 0.3 * rate - 0.4 * tanh(5 * rate)\n"
GUESS = PENDULUM + (
    "parameter g = 8 trainable\nparameter b = 1 trainable\nresidual r = network(rate)\n"
    "rate' = b * u - g * sin(angle) + r\n"
)
REACTOR = "step 0.1 s\nstate c, h\ninput q\n{}\nc' = 1 - c - r\nh' = q + 2 * r - k * h\n"
OVEN = """step 2 s
state heater, air
input p
{}
heater' = b * p^2 - a * (heater - air)
air' = 0.02 * (heater - air) - r
"""
WINDING = "step 1 ms\nstate i\ninput u\nparameter L = {} trainable\ni' = (u - 2.4 * i) / L\n"
LORENZ = """step 5 ms
state x, y, z
{}
x' = 10 * (y - x)
y' = 28 * x - y + p
z' = q - 8 / 3 * z
"""
LAG = "version 1\nstep 0.1 s\nstate x\ninput u\nparameter k = {} trainable\nx' = k * (u - x)\n"


def save(path, text):
    path.write_text(text)
    return path


def report(ctl, *args):
    return json.loads(ctl(*args, "--json").stdout)


@pytest.fixture(scope="module")
def vdp(ctl, tmp_path_factory):
    path = tmp_path_factory.mktemp("vdp") / "vdp.csv"
    ctl("simulate", "vdp", "--seed", 2, "-o", path)
    return path


@pytest.fixture
def lag(ctl, tmp_path):
    """The rows (t, u, x) of a lag with k = 2, and a function that fits k to a text."""
    text = ctl("simulate", save(tmp_path / "true.plant", LAG.format(2)), "--dwell", 9).stdout
    rows = [[float(cell) for cell in line.split(",")] for line in text.splitlines()[1:]]
    plant, model = save(tmp_path / "lag.plant", LAG.format(1)), tmp_path / "lag.safetensors"

    def fit(header, rows, *args, status=0):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        data = save(tmp_path / "lag.csv", "\n".join(lines) + "\n")
        model.unlink(missing_ok=True)
        result = ctl("train", plant, data, "-o", model, "--json", *args, status=status)
        assert model.exists() == (status == 0)
        return result.stderr if status else json.loads(result.stdout)["parameters"]["k"]

    return rows, fit


def test_simulate_draws_the_papers_starts(ctl, corpus):
    with (corpus / "khrp/training_starts.csv").open() as file:
        starts = [row for row in csv.DictReader(file) if row["seed"] == "4"]
    rows = list(csv.DictReader(io.StringIO(ctl("simulate", "duffing", "--seed", 4).stdout)))
    assert len(rows) == 8 * 401
    for start, row in zip(starts, rows[::401], strict=True):
        assert [float(row["x"]), float(row["v"])] == pytest.approx(
            [float(start["x0"]), float(start["v0"])], abs=1e-10
        )


def test_stored_models_beat_the_paper(ctl):
    logs = []
    for config, papers in PAPER.items():
        for system, paper, aim in zip(("duffing", "vdp"), papers, (0.99, 0.95), strict=True):
            r2 = report(ctl, "score", f"models/{system}_{config}.safetensors")["discovery_r2"]
            assert r2 > max(paper, aim)
            logs.append(math.log((1 - r2) / (1 - paper)))
    assert math.exp(sum(logs) / 16) < 1 / 3


def test_discovery_r2_is_the_authors(ctl, corpus):
    found = report(ctl, "score", corpus / "khrp/duffing_kan_very_small.khrp")
    assert found["discovery_r2"] == pytest.approx(0.9040, abs=1e-4)


@pytest.mark.parametrize("arch", ["mlp", "kan", "erkan", "chebykan", "fastkan"])
def test_each_architecture_finds_the_residual(ctl, vdp, tmp_path, arch):
    model, widths = tmp_path / "model", "8,8" if arch == "mlp" else "4"
    ctl("train", "models/vdp.plant", vdp, "--arch", arch, "--widths", widths, "-o", model)
    assert report(ctl, "score", model)["discovery_r2"] > 0.95


def test_threads_do_not_change_the_model_and_the_seed_does(ctl, vdp, tmp_path):
    def train(*args):
        options = ("--widths", 4, "--window", 8, "--start", "estimated", "--iterations", 3)
        passive = {**os.environ, "OMP_WAIT_POLICY": "passive"}
        ctl("train", "models/vdp.plant", vdp, *options, *args, "-o", tmp_path / "m", env=passive)
        return (tmp_path / "m").read_bytes()

    assert train("--threads", 1) == train("--threads", 3) != train("--threads", 1, "--seed", 1)


def test_adam_with_the_papers_options_and_going_on_from_it(ctl, vdp, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    recipe = "--optimiser adam --no-guide --window 5 --iterations 7 --grid-updates 3 --widths 4"
    aids = "--l1 1e-6 --edge-entropy 1e-6 --entropy 1e-7 --curriculum 0.02"
    found = report(ctl, "train", "models/vdp.plant", vdp, *f"{recipe} {aids}".split(), "-o", first)
    errors = found["relative_window_error"]
    assert errors["validation"] < errors["physics_alone"] / 3
    more = report(
        ctl, "train", "models/vdp.plant", vdp, "--init", first, "--window", 5, "-o", second
    )
    assert more["relative_window_error"]["validation"] < errors["validation"]


def test_noise_a_hidden_state_and_parameters(ctl, tmp_path):
    truth, data, test = save(tmp_path / "true", TRUTH), tmp_path / "data", tmp_path / "test"
    common = ("--trajectories", 4, "--spread", 2, "--amplitude", 2)
    ctl("simulate", truth, *common, "--steps", 500, "--noise", 0.02, "-o", data)
    ctl("simulate", truth, *common, "--steps", 200, "--seed", 2, "-o", test)
    model, plant = tmp_path / "model", save(tmp_path / "guess", GUESS)
    found = report(ctl, "train", plant, data, "--measure", "angle", "--widths", 4, "-o", model)
    assert found["measured"] == ["angle"]
    assert found["parameters"] == pytest.approx({"g": 12, "b": 2}, rel=0.02)
    assert max(row["relative"] for row in report(ctl, "score", model, test)["free_run"]) < 0.1


def test_a_start_from_rest_that_the_held_out_data_lack(ctl, tmp_path):
    true = "parameter k = 1.1\nr = 0.8 * c * exp(0.9 * h / (1 + 0.2 * abs(h)))"
    guess = "parameter k = 0.3 trainable\nresidual r = network(c, h)"
    truth = save(tmp_path / "true", REACTOR.format(true))
    data, test, model = tmp_path / "data", tmp_path / "test", tmp_path / "model"
    ctl("simulate", truth, "--steps", 3000, "--noise", 0.01, "--seed", 1, "-o", data)
    ctl("simulate", truth, "--steps", 1500, "--seed", 2, "-o", test)
    ctl("train", save(tmp_path / "guess", REACTOR.format(guess)), data, "-o", model)
    assert max(row["relative"] for row in report(ctl, "score", model, test)["free_run"]) < 0.08


def test_parameters_that_the_physics_alone_would_lead_astray(ctl, tmp_path):
    true = "parameter a = 0.05, b = 6\nr = 0.003 * (air - 293) + 4e-12 * (air^4 - 293^4)"
    guess = "parameter a = 0.02 trainable, b = 1 trainable\nresidual r = network(air)"
    truth, data = save(tmp_path / "true", OVEN.format(true)), tmp_path / "data"
    ctl("simulate", truth, "--steps", 4000, "--noise", 0.3, "--state", "293,293", "-o", data)
    plant = save(tmp_path / "guess", OVEN.format(guess))
    found = report(ctl, "train", plant, data, "--measure", "air", "-o", tmp_path / "model")
    assert found["parameters"] == pytest.approx({"a": 0.05, "b": 6}, rel=0.02)


@pytest.mark.parametrize("guess", [0.006, 0.007, 0.008, 0.01, 0.02, 0.1])
def test_a_time_constant_stays_where_the_integrator_is_true(ctl, tmp_path, guess):
    """With L near 0.00106, a step of RK4 decays just as it does with 0.003."""
    truth, data = save(tmp_path / "true", WINDING.format(0.003)), tmp_path / "data"
    ctl("simulate", truth, "--steps", 600, "--dwell", 20, "--noise", 0.002, "-o", data)
    plant = save(tmp_path / "guess", WINDING.format(guess))
    found = report(ctl, "train", plant, data, "-o", tmp_path / "model")
    assert found["parameters"]["L"] == pytest.approx(0.003, rel=0.02)


def test_a_chaotic_plant_gets_windows_that_its_network_can_follow(ctl, tmp_path):
    truth, data = save(tmp_path / "true", LORENZ.format("p = -x * z\nq = x * y")), tmp_path / "data"
    ctl("simulate", truth, "--steps", 2500, "--noise", 0.1, "--state", "1,1,20", "-o", data)
    plant = save(tmp_path / "guess", LORENZ.format("residual p, q = network(x, y, z)"))
    found = report(ctl, "train", plant, data, "--arch", "mlp", "-o", tmp_path / "model")
    errors = found["relative_window_error"]
    assert errors["validation"] < errors["physics_alone"] / 3


def test_adam_fits_physics_alone(lag):
    rows, fit = lag
    noise = random.Random(3)
    noisy = [(t, u, x + noise.gauss(0, 0.01)) for t, u, x in rows]
    options = ("--optimiser", "adam", "--rate", 0.05, "--validation", 0)
    assert fit("t,u,x", noisy, *options) == pytest.approx(2, rel=0.03)


def test_no_window_spans_two_trajectories(lag):
    rows, fit = lag
    pieces = [rows[start : start + 20] for start in range(380, -1, -40)]
    labelled = [(n, *row) for n, piece in enumerate(pieces) for row in piece]
    assert fit("trajectory,t,u,x", labelled) == pytest.approx(2, rel=1e-5)
    holed = rows[:100] + rows[150:]
    assert fit("t,u,x", holed, "--rows", ":100", "--rows", "100:") == pytest.approx(2, rel=1e-5)


def test_a_failed_fit_writes_no_model(lag):
    rows, fit = lag
    noise = random.Random(2)
    assert "the fit failed" in fit("t,u,x", [(t, u, noise.random()) for t, u, _ in rows], status=1)


def test_ctrl_c_keeps_the_old_model_and_saves_the_best_so_far(ctl, build, root, vdp, tmp_path):
    model = tmp_path / "model"
    old = (root / "models/vdp_mlp_tiny.safetensors").read_bytes()
    model.write_bytes(old)
    options = "--optimiser adam --no-guide --iterations 1000000 --threads 1 --json".split()
    command = [build / "bin/hrpinnctl", "train", "models/vdp.plant", vdp, *options, "-o", model]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as process:
        ticks = 0
        while ticks < 40 and process.poll() is None:
            time.sleep(0.05)
            with open(f"/proc/{process.pid}/stat") as stat:
                ticks = int(stat.read().split()[13])
        process.send_signal(signal.SIGINT)
        found = json.loads(process.communicate(timeout=120)[0])
    assert found["interrupted"] and process.returncode != 0
    assert model.read_bytes() == old
    model = tmp_path / "model.interrupted"
    errors = found["relative_window_error"]
    assert errors["validation"] < errors["physics_alone"] / 2
    assert report(ctl, "score", model)["discovery_r2"] > 0.3


def test_score_is_the_free_running_error(ctl, tmp_path):
    plant = save(tmp_path / "ramp", "version 1\nstep 1 s\nstate x\nx' = 1\n")
    data = save(tmp_path / "data", "x\n0\n4\n6\n")
    (row,) = report(ctl, "score", plant, data, "--warm-up", 1)["free_run"]
    assert (row["rmse"], row["worst"]) == pytest.approx((math.sqrt(12.5), 4))
    assert "give a data file" in ctl("score", plant, status=1).stderr


def test_plots(ctl, vdp, tmp_path):
    picture, model = tmp_path / "p.svg", "models/vdp_kan_very_small.safetensors"
    for args, text in [
        ((vdp, "--rows", ":401"), "model, running free"),
        ((), "learned less true"),
        (("--view", "edges"), "layer 1, from unit 3"),
    ]:
        ctl("plot", model, *args, "-o", picture)
        assert text in picture.read_text()
    mlp = "models/vdp_mlp_tiny.safetensors"
    assert "only a KAN" in ctl("plot", mlp, "--view", "edges", "-o", picture, status=1).stderr


def test_the_study_splits_resumes_and_keeps_the_median(ctl, tmp_path):
    study = ("study", "hrpinn", "--systems", "vdp", "--configs", "mlp_tiny", "-o", tmp_path)
    scores = [report(ctl, *study, "--seed", seed)[0]["discovery_r2"] for seed in (1, 2, 3)]
    result = ctl(*study, "--seeds", 3, "--models", tmp_path / "models", "--json")
    assert "3 of 3 jobs were already done" in result.stderr
    kept = report(ctl, "score", tmp_path / "models/vdp_mlp_tiny.safetensors")["discovery_r2"]
    assert kept == pytest.approx(sorted(scores)[1], abs=1e-6)
    assert json.loads(result.stdout)[0]["discovery_r2"] == pytest.approx(kept, abs=1e-6)
