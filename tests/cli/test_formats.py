# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Model files: the stored sample, the authors' files, bad models and failed writes."""

import fcntl
import json
import os
import resource
import signal
import struct

import checkpoints as ck
import numpy as np
import pytest

SAMPLE = "tests/fuzz/model/version-1.safetensors"


def table(result):
    return np.loadtxt(result.stdout.splitlines()[1:], delimiter=",", ndmin=2)


def test_the_stored_version_1_model_is_what_the_manual_says(ctl, root, tmp_path):
    tensors, metadata = ck.load(root / SAMPLE)
    assert metadata["hrpinn_format"] == "1"
    x = physical = np.array([[1, 0.5], [-2, 0.25], [7, -9]])
    inputs, (output,) = json.loads(metadata["inputs"]), json.loads(metadata["outputs"])
    x = (x - [port["offset"] for port in inputs]) / [port["scale"] for port in inputs]
    for number, layer in enumerate(json.loads(metadata["layers"])):
        stem = f"layers.{number}."
        bases = ck.b_splines(x, tensors[stem + "knots"], layer["order"])
        splines = np.einsum("sin,ino->so", bases, tensors[stem + "weight"])
        x = (
            splines
            + ck.silu(x) @ tensors[stem + "base_weight"][:, 0]
            + tensors.get(stem + "bias", 0)
        )
    expected = output["offset"] + output["scale"] * x
    np.savetxt(tmp_path / "x.csv", physical, delimiter=",")
    assert table(ctl("eval", SAMPLE, tmp_path / "x.csv")) == pytest.approx(expected, abs=1e-5)
    rows = table(ctl("run", SAMPLE, "--state", "1,0.5", "--steps", 1, "--backend", "user"))
    assert rows[1] == pytest.approx([0.05, 1.025, 0.5 + 0.05 * (expected[0, 0] - 1.1)], abs=1e-6)


def test_the_authors_files_come_back_byte_for_byte(ctl, corpus, tmp_path):
    files = sorted((corpus / "khrp").glob("*.khrp"))
    assert len(files) >= 10
    for source in files:
        ctl("export", source, "-o", tmp_path / "same.khrp")
        assert (tmp_path / "same.khrp").read_bytes() == source.read_bytes()
        ctl("export", source, "-o", tmp_path / "native.safetensors")
        ctl("export", tmp_path / "native.safetensors", "-o", tmp_path / "back.khrp")
        options = [source.with_suffix(".residual.csv"), "--normalized", "--backend", "reference"]
        assert (
            ctl("eval", tmp_path / "back.khrp", *options).stdout
            == ctl("eval", source, *options).stdout
        )


@pytest.mark.parametrize(
    ("key", "old", "new", "message"),
    [
        ("hrpinn_format", "1", "2", "format version 2; expected 1"),
        ("architecture", "kan", "mlp", 'is "mlp", but the layers make "kan"'),
        ("layers", '"spline"', '"wavelet"', 'layer 0: the kind "wavelet" is unknown'),
        ("layers", '"out":2', '"out":3', "layer 1: it has 2 inputs, but the layer before it has 3"),
        ("layers", '"out":2', '"out":4294967298', "expected 1 to 1024"),
        ("layers", '"in"', '"gain":1,"in"', "gain"),
        ("layers", "]", "", 'metadata "layers"'),
        ("inputs", '"scale":2.0', '"scale":0', "a scale other than zero"),
        ("plant", "network(x, v)", "network(x)", "the plant's residual needs 1 and 1"),
        ("plant", "-x", "-y", "its plant:"),
    ],
)
def test_inconsistent_metadata(ctl, root, tmp_path, key, old, new, message):
    tensors, metadata = ck.load(root / SAMPLE)
    assert old in metadata[key]
    metadata[key] = metadata[key].replace(old, new, 1)
    error = ctl("info", ck.save(tmp_path / "bad", tensors, metadata=metadata), status=1).stderr
    assert f"{tmp_path}/bad: " in error
    assert message in error


def test_bad_tensors(ctl, root, tmp_path):
    tensors, metadata = ck.load(root / SAMPLE)

    def error(changed, said=metadata):
        return ctl("info", ck.save(tmp_path / "bad", changed, metadata=said), status=1).stderr

    assert "hrpinnctl import" in error(tensors, None)
    assert "tensor spare, of shape [1], is no part" in error(tensors | {"spare": np.ones(1)})
    tensors["layers.1.weight"][0, 2] = np.inf
    assert "tensor layers.1.weight: value 2 is inf" in error(tensors)


@pytest.mark.parametrize(
    ("offset", "patch", "message"),
    [
        (4, b"\2", "byte 4: the version is 2"),
        (9, b"\7", "byte 9: the system is 7"),
        (12, struct.pack("<f", -1), "the time step is -1"),
        (24, bytes(4), "a scale other than zero"),
        (44, struct.pack("<I", 2**31), "layer 0: byte 44: the number of outputs is 2147483648"),
        (56, struct.pack("<f", 99), "knots must not decrease"),
        (140, struct.pack("<f", np.nan), "layer 0: byte 140: a weight is nan"),
        (10**6, b"more", "4 bytes follow the last layer"),
    ],
)
def test_bad_khrp(ctl, tmp_path, offset, patch, message):
    path = tmp_path / "bad.khrp"
    ctl("export", SAMPLE, "-o", path)
    data = path.read_bytes()
    path.write_bytes(data[:offset] + patch + data[offset + len(patch) :])
    assert message in ctl("info", path, status=1).stderr


def test_oversized_files_are_refused_within_little_memory(ctl, tmp_path):
    def error(path):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

        return ctl("info", path, status=1, preexec_fn=cap).stderr

    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 30)
    assert "larger than the limit" in error(tmp_path / "huge")
    (tmp_path / "header").write_bytes(struct.pack("<Q", 1 << 31) + b"{}")
    assert "the limit is 1048576" in error(tmp_path / "header")


@pytest.mark.parametrize("command", ["import", "export", "quant"])
@pytest.mark.parametrize("name", ["model.safetensors", "model.khrp"])
def test_a_write_that_runs_out_of_room_keeps_the_old_file(ctl, tmp_path, command, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    ctl("export", "models/vdp_mlp_tiny.safetensors", "-o", tmp_path / name)
    old = (tmp_path / name).read_bytes()
    error = ctl(command, SAMPLE, "-o", tmp_path / name, status=1, preexec_fn=cap).stderr
    assert f"cannot write {tmp_path / name}" in error
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, old)]


@pytest.mark.parametrize("command", ["import", "export", "quant"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_during_the_write_leaves_a_whole_file(ctl, tmp_path, command, number):
    path = tmp_path / "model.safetensors"
    ctl(command, SAMPLE, "-o", path)
    new = path.read_bytes()
    ctl("export", "models/vdp_mlp_tiny.safetensors", "-o", path)
    old = path.read_bytes()
    directory = os.open(tmp_path, os.O_RDONLY)

    def signal_at_the_first_write():
        fcntl.fcntl(directory, fcntl.F_SETSIG, number)
        fcntl.fcntl(directory, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

    options = {"preexec_fn": signal_at_the_first_write, "pass_fds": [directory]}
    ctl(command, SAMPLE, "-o", path, status=-number, **options)
    os.close(directory)
    if number == signal.SIGKILL:
        assert path.read_bytes() == old
    else:
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [new]


@pytest.mark.parametrize("command", ["import", "export", "quant", "linearize"])
def test_the_input_is_never_written_over(ctl, root, tmp_path, command):
    original = (root / SAMPLE).read_bytes()
    (tmp_path / "model").write_bytes(original)
    (tmp_path / "link.safetensors").symlink_to("model")
    error = ctl(command, "model", "-o", "link.safetensors", cwd=tmp_path, status=1).stderr
    assert "is the input" in error
    assert (tmp_path / "model").read_bytes() == original


def test_the_format_option_wins_over_the_extension(ctl, tmp_path):
    ctl("export", SAMPLE, "--format", "native", "-o", tmp_path / "model.khrp")
    assert ck.load(tmp_path / "model.khrp")[1]["hrpinn_format"] == "1"


RELEASED = "tests/released/motor-short-recording.safetensors"


def last_speed(ctl, model, backend="user"):
    return table(ctl("run", model, "--hold", 6, "--steps", 1000, "--backend", backend))[-1, 2]


def test_a_model_of_the_first_trainer_is_held(ctl, tmp_path):
    true = last_speed(ctl, "models/motor_rig.plant")
    ctl("export", RELEASED, "-o", tmp_path / "again.safetensors")
    for model, backend in (RELEASED, "reference"), (tmp_path / "again.safetensors", "user"):
        assert last_speed(ctl, model, backend) == pytest.approx(true, rel=0.04)
    ctl("import", RELEASED, "--no-hold", "-o", tmp_path / "free")
    assert last_speed(ctl, tmp_path / "free") > 1e6


def test_an_import_is_not_taken_for_such_a_model(ctl, tmp_path):
    source = ck.save(tmp_path / "in", {"weight": np.ones((1, 1))})
    options = "--activation none --input-scale 2 --input-low -2 --input-high 2".split()
    options += ["--output-scale", 1 / 3, "--plant", "models/motor.plant"]
    ctl("import", source, *options, "-o", tmp_path / "model")
    (tmp_path / "x.csv").write_text("speed\n60\n")
    assert table(ctl("eval", tmp_path / "model", tmp_path / "x.csv")) == pytest.approx(10)
