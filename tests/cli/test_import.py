# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl import."""

import json
import zipfile

import checkpoints as ck
import numpy as np
import pytest

INPUTS = 3
POINTS = np.random.default_rng(1).normal(0, 1.5, (60, INPUTS)).astype("f4").astype(float)
SPRING = "version 1\nstep 0.1 s\nstate x, v\nresidual r = network(x, v, x * v)\nx' = v\nv' = r\n"


def leaky(x):
    return np.where(x > 0, x, 0.25 * x)


def sequential(rng):
    widths = [INPUTS, 4, 4, 4, 4, 4, 4]
    hidden = [(f"{2 * k}.", *ck.linear(rng, w, 4, np.tanh)) for k, w in enumerate(widths)]
    return ck.chain(*hidden, ("14.", *ck.linear(rng, 4, 2)))


def small_mlp(rng):
    return ck.chain(("0.", *ck.linear(rng, 3, 4, np.tanh)), ("2.", *ck.linear(rng, 4, 1)))


def named(rng):
    return ck.chain(
        ("stem.", *ck.linear(rng, 3, 5, leaky)),
        ("hidden.0.", *ck.linear(rng, 5, 5, ck.silu)),
        ("head.", *ck.linear(rng, 5, 2, np.tanh)),
    )


def square(rng):
    return ck.chain(("b.", *ck.linear(rng, 3, 3, np.tanh)), ("a.", *ck.linear(rng, 3, 3)))


def efficient_kan(rng):
    return ck.chain(
        ("layers.0.", *ck.efficient_kan(rng, 3, 2, 4)),
        ("layers.1.", *ck.efficient_kan(rng, 2, 2, 1)),
    )


def linear_base(rng):
    return ck.efficient_kan(rng, 3, 2, base=lambda x: x)


def pykan(rng):
    return ck.chain(("", *ck.pykan(rng, 0, 3, [1, 2])), ("", *ck.pykan(rng, 1, 2, [1])))


def triples(rng):
    return ck.chain(("net.", *ck.pykan(rng, 0, 3, [1, 2, 3])), ("net.", *ck.pykan(rng, 1, 3, [4])))


def chebykan(rng):
    return ck.chain(
        ("cheby1.", *ck.chebykan(rng, 3, 4, 4)),
        ("ln1.", *ck.norm(rng, 4)),
        ("cheby2.", *ck.chebykan(rng, 4, 4, 2)),
        ("ln2.", *ck.norm(rng, 4)),
        ("cheby3.", *ck.chebykan(rng, 4, 1, 3)),
    )


def fastkan(rng):
    return ck.chain(("0.", *ck.fastkan(rng, 3, 2, True)), ("1.", *ck.fastkan(rng, 2, 2, False)))


def make(maker):
    return maker(np.random.default_rng(0))


def write_csv(path, *columns):
    np.savetxt(path, np.hstack(columns), delimiter=",")
    return path


def evaluate(ctl, model, points):
    return np.loadtxt(ctl("eval", model, points).stdout.splitlines()[1:], delimiter=",", ndmin=2)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert (abs(found - expected) <= 1e-4 * np.maximum(1, abs(expected))).all()


@pytest.fixture
def agrees(ctl, tmp_path):
    """Imports a file, and compares the compiled model with a formula."""

    def check(source, function, *options):
        model = tmp_path / "model"
        ctl("import", source, "-o", model, *options)
        assert_close(evaluate(ctl, model, write_csv(tmp_path / "x.csv", POINTS)), function(POINTS))

    return check


@pytest.fixture
def refusal(ctl, tmp_path):
    """The message of an import that fails and writes nothing."""

    def message(source, *options):
        if isinstance(source, dict):
            source = ck.save(tmp_path / "in", source)
        result = ctl("import", source, "-o", tmp_path / "refused", *options, status=1)
        assert not (tmp_path / "refused").exists()
        return result.stderr

    return message


def test_every_checkpoint_of_the_corpus(ctl, corpus, tmp_path):
    tables = sorted((corpus / "checkpoints").glob("*.expected.csv"))
    assert len(tables) >= 12
    for table in tables:
        name = table.name.split(".")[0]
        source = table.with_name(name + (".onnx" if "onnx" in name else ".safetensors"))
        options = ["--activation", name.split("_")[1]] if "sequential" in name else []
        ctl("import", source, "-o", tmp_path / "model", "--check", table, *options)
        found = evaluate(ctl, tmp_path / "model", table)
        assert_close(found, np.loadtxt(table, delimiter=",", skiprows=1)[:, -found.shape[1] :])


@pytest.mark.parametrize(
    ("maker", "dtype", "options"),
    [
        (sequential, "F16", "--activation Tanh"),
        (named, "F64", "--activation LeakyReLU,silu,tanh --slope 0.25"),
        (square, "F32", "--activation tanh --order b,a"),
        (efficient_kan, "BF16", ""),
        (linear_base, "F32", "--base-path linear"),
        (pykan, "F16", ""),
        (triples, "F32", "--mult-arity 2,3,4"),
        (chebykan, "BF16", ""),
        (fastkan, "F64", ""),
    ],
)
def test_state_dicts(agrees, tmp_path, maker, dtype, options):
    tensors, function = make(maker)
    agrees(ck.save(tmp_path / "in", tensors, dtype), function, *options.split())


def test_what_a_state_dict_does_not_say_is_asked_for(refusal):
    assert "give --activation" in refusal(make(sequential)[0])
    assert "list them with --order" in refusal(make(square)[0], "--activation", "tanh")
    assert "each module of the file once" in refusal(make(square)[0], "--order", "a,a")
    assert "--mult-arity" in refusal(make(triples)[0])
    assert "has 2 names" in refusal(make(sequential)[0], "--activation", "relu,relu")
    spaced = {name.replace("1.", "2."): t for name, t in make(fastkan)[0].items()}
    assert 'a module without tensors follows "0"' in refusal(spaced)
    uneven = {name.replace("14.", "13."): t for name, t in make(sequential)[0].items()}
    assert 'no activation after module "12"' in refusal(uneven, "--activation", "tanh")


def test_library_defaults_are_reported(ctl, tmp_path):
    source = ck.save(tmp_path / "in", make(pykan)[0])
    report = json.loads(ctl("import", source, "-o", tmp_path / "model", "--json").stdout)
    assert report["library"] == "pykan"
    assert "products of two (--mult-arity)" in report["library_defaults"]


@pytest.mark.parametrize(
    ("maker", "name", "value", "message"),
    [
        (
            efficient_kan,
            "bn.running_mean",
            np.zeros(3),
            "bn.running_mean, of shape [3], is no part",
        ),
        (efficient_kan, "layers.0.grid", None, "tensor layers.0.grid is missing"),
        (efficient_kan, "layers.1.base_weight", np.zeros((2, 3)), "[2, 3]; expected [2, 2]"),
        (efficient_kan, "layers.1.base_weight", np.full((2, 2), np.nan), "value 0 is nan"),
        (efficient_kan, "layers.1.grid", -np.arange(12).reshape(2, 6), "must not decrease"),
        (pykan, "symbolic_fun.1.mask", np.array([[0, 1]]), "input 1 to output 0 a symbolic"),
        (pykan, "act_fun.1.grid", np.arange(16).reshape(2, 8) // 2, "the knot 0 twice"),
        (small_mlp, "1.weight", np.ones(1), "tensor 1.weight has one axis and no bias"),
        (small_mlp, "0.weight", np.ones((1025, 3)), "outputs is 1025; expected 1 to 1024"),
        (small_mlp, "2.weight", np.ones((1, 5)), "0 (3 to 4), 2 (5 to 1)"),
    ],
)
def test_a_bad_tensor_is_named(refusal, maker, name, value, message):
    tensors = make(maker)[0] | {name: value}
    assert message in refusal({k: v for k, v in tensors.items() if v is not None})


def test_check_names_the_worst_row(ctl, refusal, tmp_path):
    tensors, function = make(fastkan)
    expected = function(POINTS)
    source = ck.save(tmp_path / "in", tensors)
    ctl("import", source, "--check", write_csv(tmp_path / "good.csv", POINTS, expected))
    shuffled, header = np.hstack([expected, POINTS, POINTS]), "out0,out1,in0,in1,in2,a,b,c"
    np.savetxt(tmp_path / "named.csv", shuffled, delimiter=",", header=header, comments="")
    ctl("import", source, "--check", tmp_path / "named.csv")
    expected[6, 1] += 0.01
    bad = write_csv(tmp_path / "bad.csv", POINTS, expected)
    assert "bad.csv:7: output 1 is" in refusal(source, "--check", bad)
    assert "found 3 columns" in refusal(source, "--check", write_csv(bad, POINTS))


def test_a_plant_needs_the_scaling(ctl, agrees, refusal, tmp_path):
    tensors, function = make(small_mlp)
    source, plant = ck.save(tmp_path / "in", tensors), tmp_path / "spring.plant"
    plant.write_text(SPRING)
    options = ["--activation", "tanh", "--plant", plant]
    assert "--no-scaling" in refusal(source, *options)
    assert "--no-scaling" in refusal(source, *options, "--input-scale", 2)
    assert "needs 2 and 1" in refusal(source, *options[:3], "models/vdp.plant", "--no-scaling")
    agrees(source, function, *options, "--no-scaling")

    def scaled(x):
        return 0.5 + 3 * function((x - [1, 0, -2]) / 2)

    options += "--input-offset 1,0,-2 --input-scale 2 --output-offset 0.5 --output-scale 3".split()
    agrees(source, scaled, *options)
    rows = ctl("run", tmp_path / "model", "--state", "1,0.5", "--steps", 1, "--backend", "user")
    assert rows.stdout.startswith("t,x,v\n")


def test_a_pickle_gets_the_python_that_converts_it(refusal, tmp_path):
    with zipfile.ZipFile(tmp_path / "net.pt", "w") as archive:
        archive.writestr("net/data.pkl", b"\x80\x02}.")
    first, second = (line.strip() for line in refusal(tmp_path / "net.pt").splitlines()[1:])
    assert f'torch.load("{tmp_path}/net.pt"' in second
    compile(f"{first}\n{second}", "advice", "exec")


def onnx_mlp(path):
    rng = np.random.default_rng(2)
    shapes = {"m": (3,), "w": (5, 3), "b": (5,), "u": (5, 4), "c": (1, 4), "k": ()}
    t = {name: np.array(ck.draw(rng, *shape)) for name, shape in shapes.items()}
    nodes = [
        ck.onnx_node("Sub", "xm", "0"),
        ck.onnx_node("Div", "0k", "1"),
        ck.onnx_node("Gemm", "1wb", "2", transB=1, alpha=0.5, beta=2.0),
        ck.onnx_node("Sigmoid", "2", "3"),
        ck.onnx_node("Mul", "23", "4"),
        ck.onnx_node("MatMul", "4u", "5"),
        ck.onnx_node("Add", "c5", "6"),
        ck.onnx_node("LeakyRelu", "6", "7", alpha=0.25),
        ck.onnx_node("Sub", "k7", "y"),
    ]

    def function(x):
        hidden = ck.silu(0.5 * ((x - t["m"]) / t["k"]) @ t["w"].T + 2 * t["b"])
        return t["k"] - leaky(hidden @ t["u"] + t["c"])

    return ck.onnx(path, 3, nodes, [ck.onnx_tensor(*item) for item in t.items()]), function


def test_onnx_with_scaling_in_the_graph(agrees, tmp_path):
    agrees(*onnx_mlp(tmp_path / "net.onnx"))


def test_onnx_that_is_no_mlp(refusal, tmp_path):
    def graph(last):
        nodes = [ck.onnx_node("MatMul", "xw", "h"), last]
        return ck.onnx(tmp_path / "net.onnx", 3, nodes, [ck.onnx_tensor("w", np.eye(3))])

    assert "node 1 (Hardmax" in refusal(graph(ck.onnx_node("Hardmax", "h", "y")))
    assert "not the result of its last node" in refusal(graph(ck.onnx_node("Relu", "h", "z")))
    (tmp_path / "cut").write_bytes((tmp_path / "net.onnx").read_bytes()[:-9])
    assert "truncated" in refusal(tmp_path / "cut")
    nested = b""
    for _ in range(2000):
        nested = ck.message((1, ck.message((5, ck.message((6, nested))))))
    (tmp_path / "deep").write_bytes(ck.message((1, 8), (7, nested)))
    assert "too deeply nested" in refusal(tmp_path / "deep")


def test_external_data_comes_from_beside_the_model_only(agrees, refusal, tmp_path):
    weight = ck.draw(np.random.default_rng(3), 3, 2)
    (tmp_path / "in").mkdir()
    for place in "in/data", "outside":
        (tmp_path / place).write_bytes(ck.encode(weight, "F32"))
    (tmp_path / "in/link").symlink_to("../outside")
    (tmp_path / "in/short").write_bytes(bytes(5))

    def graph(location):
        nodes = [ck.onnx_node("MatMul", "xw", "y")]
        return ck.onnx(tmp_path / "in/net.onnx", 3, nodes, [ck.onnx_tensor("w", weight, location)])

    agrees(graph("data"), lambda x: x @ weight)
    assert "beside the model" in refusal(graph("../outside"))
    assert "beside the model" in refusal(graph(str(tmp_path / "outside")))
    assert "not a regular file" in refusal(graph("link"))
    assert "short is truncated" in refusal(graph("short"))
    assert "absent: No such file" in refusal(graph("absent"))
