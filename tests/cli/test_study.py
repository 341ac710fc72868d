# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A small slice of each of the ER-KAN paper's studies."""

import csv
import json
import math
import signal
import subprocess
from statistics import geometric_mean

import pytest

SLICE = "noise --arch erkan,mlp --functions sine,abs --samples 30 --noise 0,0.1 --seeds 3"


@pytest.fixture
def study(ctl, tmp_path):
    def run(words, folder=tmp_path):
        return json.loads(ctl("study", *words.split(), "-o", folder, "--json").stdout)

    return run


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def untimed(table):
    return [{key: row[key] for key in row if key != "seconds"} for row in table]


def test_erkan_halves_the_papers_error(study):
    clean, noisy = study("noise --arch erkan --samples 50 --noise 0,0.1")
    assert clean["rmse"] <= 0.025
    assert noisy["rmse"] <= 0.079


def test_the_table_follows_from_the_runs(study, tmp_path):
    table = study(SLICE)
    runs = read(tmp_path / "noise-runs.csv")

    def mse(arch, noise):
        chosen = [r for r in runs if (r["arch"], float(r["noise"])) == (arch, noise)]
        assert len(chosen) == 6
        return geometric_mean(float(r["mse"]) for r in chosen)

    for row, saved in zip(table, read(tmp_path / "noise.csv"), strict=True):
        own = mse(row["arch"], row["noise"])
        assert row["rmse"] == float(saved["rmse"]) == pytest.approx(math.sqrt(own), rel=1e-3)
        assert row["mse_ratio"] == pytest.approx(own / mse(row["arch"], 0), rel=1e-3)
        assert (row["ratio_low"] < row["mse_ratio"] < row["ratio_high"]) == (row["noise"] > 0)
    assert "erkan" in (tmp_path / "noise.svg").read_text()


def test_a_split_study_equals_a_whole_one(ctl, study, tmp_path):
    for seed in (2, 0, 1):
        study(f"{SLICE} --seed {seed} --threads 1")
    joined = ctl("study", *SLICE.split(), "-o", tmp_path, "--json")
    assert "24 of 24 jobs were already done" in joined.stderr
    assert untimed(json.loads(joined.stdout)) == untimed(study(SLICE, tmp_path / "whole"))
    other = ctl("study", *SLICE.split(), "-o", tmp_path, "--iterations", 3)
    assert "already done" not in other.stderr


def test_an_interrupted_study_resumes(ctl, build, tmp_path):
    words = ["study", "noise", "--functions", "sine", "--samples", "20", "--arch", "kan"]
    command = [build / "bin" / "hrpinnctl", *words, "--seeds", "100", "-o", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "30 of 300 jobs" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "resumes" in process.stderr.read()
    assert process.returncode == 1
    assert "5 of 5 jobs were already" in ctl(*words, "--noise", 0, "-o", tmp_path).stderr


def test_a_damaged_result_is_named_and_kept(ctl, tmp_path):
    damaged = tmp_path / "noise-seed-1.json"
    damaged.write_text('{"cut')
    assert damaged.name in ctl("study", *SLICE.split(), "-o", tmp_path, status=1).stderr
    assert damaged.read_text() == '{"cut'


def test_each_table_of_a_user_has_its_own_results(study, tmp_path):
    data = tmp_path / "table.csv"
    errors = []
    for scale in (1, 1000):
        data.write_text("".join(f"{k},{scale * math.sin(k / 7)}\n" for k in range(40)))
        clean, noisy = study(f"data {data} --arch erkan --noise 0,0.1 --seeds 2")
        assert clean["rmse"] < noisy["rmse"] / 10 < 0.01 * scale
        errors.append(noisy["rmse"])
    assert errors[1] == pytest.approx(1000 * errors[0], rel=0.01)


def test_the_sweep_judges_by_its_intervals(study):
    words = "sweep --recipe paper --iterations 300 --samples 200 --noise 0 --seeds 3 --arch"
    first, second = study(f"{words} kan,mlp")
    assert second["mse_ratio"] == pytest.approx((first["rmse"] / second["rmse"]) ** 2, rel=0.01)
    assert (second["ratio_high"] < 1, second["first_is"]) == (True, "superior")
    _, second = study(f"{words} mlp,kan")
    assert (second["ratio_low"] > 1.25, second["first_is"]) == (True, "inferior")


def test_the_ablation_changes_each_part(study):
    rows = study("ablation --seeds 1 --iterations 40")
    ratio = {row["variant"]: row["mse_ratio"] for row in rows if row["samples/noise"] == "all"}
    assert ratio["full"] == 1
    assert len(set(ratio.values())) == 5


def test_the_matched_mlp_is_another_network(study):
    rows = study("matched --seeds 1 --iterations 3")
    erkan, mlp = (row for row in rows if row["samples/noise"] == "all")
    assert erkan["weights"] != mlp["weights"]
    assert mlp["mse_ratio"] == pytest.approx((mlp["rmse"] / erkan["rmse"]) ** 2, rel=0.01)


def test_timing_covers_each_architecture(study):
    rows = study("timing --samples 50 --seeds 1")
    assert [row["arch"] for row in rows] == ["erkan", "chebykan", "kan", "mlp"]
    assert all(row["rmse"] < 0.05 and row["worst_case_cost_cycles"] > 0 for row in rows)


def test_surrogates_learn_the_residual(ctl, study, tmp_path):
    rows = study("surrogate --systems vdp --trajectories 2 --noise 0.03 --seeds 1")
    assert len(rows) == 4
    assert all(row["discovery_r2"] > 0.95 and row["rollout_rmse"] < 0.1 for row in rows)
    kept = json.loads(ctl("info", tmp_path / "surrogate-vdp-erkan.safetensors", "--json").stdout)
    assert kept["worst_case_cost_cycles"] == pytest.approx(rows[0]["worst_case_cost_cycles"], 1e-3)


@pytest.mark.parametrize(
    "words, message",
    [
        ("noise --arch erkam", '"erkan"'),
        ("noise --noise 0.1", "expected 0 among"),
        ("sweep --samples 50,50", "twice"),
        ("surrogate --trajectories 1.5", "whole number"),
    ],
)
def test_bad_usage(ctl, tmp_path, words, message):
    assert message in ctl("study", *words.split(), "-o", tmp_path, status=2).stderr


def test_results_of_the_first_release_are_reused(ctl, root, tmp_path):
    stored = (root / "tests/released/sweep-seed-0.json").read_text()
    (tmp_path / "sweep-seed-0.json").write_text(stored)
    options = "--arch erkan,mlp --samples 25 --noise 0.1 --seeds 1 --iterations 3".split()
    result = ctl("study", "sweep", *options, "-o", tmp_path, "--json")
    assert "2 of 2 jobs were already done" in result.stderr
    (jobs,) = json.loads(stored).values()
    errors = sorted(row["rmse"] ** 2 for row in json.loads(result.stdout))
    assert errors == pytest.approx(sorted(job["mse"] for job in jobs.values()), rel=2e-3)
