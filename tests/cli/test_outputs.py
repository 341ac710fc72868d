# SPDX-License-Identifier: GPL-2.0 OR MIT
"""No command replaces one of its inputs, under any name, or a file of another kind."""

import math
import shutil

import pytest

PLANT = "step 0.1 s\nstate x\ninput u\nparameter k = 1 trainable\nx' = u - k * x\n"
ROWS = "t,u,x\n" + "".join(f"{k / 10},1,{1 - math.exp(-k / 10)}\n" for k in range(50))

# The output comes last. Each word that names a file is an input.
COMMANDS = {
    "energy record lag.plant --backend user --force -o": ".jsonl",
    "energy report run.jsonl a.csv --plot": ".svg",
    "estimate lag.plant a.csv --measure x --noise 1 --process-noise 1 --plot": ".svg",
    "export net.safetensors -o": ".safetensors",
    "export net.safetensors --format program -o": ".bin",
    "export lag.plant --format plant -o": ".plant",
    "export lag.plant -o": ".c",
    "export lag.plant --output": ".fmu",
    "fit a.csv -o": ".safetensors",
    "import mlp.onnx --check a.csv -o": ".safetensors",
    "linearize lag.plant --measure x --noise 1 --process-noise 1 --data a.csv -o": ".observer",
    "pinn oscillator -o": ".safetensors",
    "plot lag.plant a.csv -o": ".svg",
    "quant net.safetensors --bits 8 --starts a.csv -o": ".safetensors",
    "selftest lag.plant -o": ".json",
    "simulate lag.plant --inputs a.csv -o": ".csv",
    "train lag.plant a.csv --validate b.csv -o": ".safetensors",
    "train net.safetensors a.csv --init net.safetensors -o": ".safetensors",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_is_lost(ctl, root, tmp_path, command):
    shutil.copy(root / "models/duffing_mlp_tiny.safetensors", tmp_path / "net.safetensors")
    shutil.copy(root / "tests/fuzz/import/mlp.onnx", tmp_path)
    shutil.copy(root / "tests/fuzz/recording/external.jsonl", tmp_path / "run.jsonl")
    for name, text in {
        "lag.plant": PLANT,
        "a.csv": ROWS,
        "b.csv": ROWS,
        "notes": "Mine.\n",
    }.items():
        (tmp_path / name).write_text(text)
    words = command.split()
    for name in {"notes", *(word for word in words if (tmp_path / word).is_file())}:
        before = (tmp_path / name).read_bytes()
        link = tmp_path / f"to-{name}{COMMANDS[command]}"
        link.symlink_to(name)
        error = ctl(*words, link, status=1, cwd=tmp_path).stderr
        assert "is the input" in error or "would be replaced" in error
        assert (tmp_path / name).read_bytes() == before


def test_a_study_spares_its_data(ctl, tmp_path):
    (tmp_path / "data.csv").write_text(ROWS)
    error = ctl("study", "data", "data.csv", "-o", ".", status=1, cwd=tmp_path).stderr
    assert "is the input" in error
    assert (tmp_path / "data.csv").read_text() == ROWS
