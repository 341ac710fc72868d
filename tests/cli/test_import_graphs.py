# SPDX-License-Identifier: GPL-2.0 OR MIT
"""ONNX graphs as exporters write them, against NumPy."""

import json
import math

import checkpoints as ck
import numpy as np
import pytest
from test_import import assert_close, evaluate, refusal, write_csv  # noqa: F401

RNG = np.random.default_rng(4)
W, B, V = ck.draw(RNG, 4, 6), ck.draw(RNG, 6), ck.draw(RNG, 6, 2)
GAIN, SHIFT = 1 + ck.draw(RNG, 6) / 4, ck.draw(RNG, 6)
X = RNG.normal(0, 1.5, (50, 5)).astype("f4").astype(float)
CONSTANTS = {"W": W, "B": B, "V": V, "G": GAIN, "S": SHIFT}
erf = np.vectorize(math.erf)


def nodes_of(text):
    """Lines such as "y = Gemm(x, W, 0.5) transB=1". Numbers and lists are constants."""
    nodes, constants = [], {}
    for line in text.strip().replace("; ", "\n").splitlines():
        results, call = line.strip().split(" = ")
        operator, rest = call.split("(")
        inputs, attributes = rest.split(")")
        inputs = inputs.split(", ") if inputs else []
        constants |= {
            name: np.array(json.loads(name)) for name in inputs if name[0] in "-[0123456789"
        }
        given = dict(word.split("=") for word in attributes.split())
        given = {k: v if v[0] == "@" else json.loads(v) for k, v in given.items()}
        nodes.append(ck.onnx_node(operator, inputs, results.split(", "), **given))
    return nodes, constants


def graph(path, text, inputs=None, outputs=("y",), functions=()):
    nodes, constants = nodes_of(text)
    tensors = [ck.onnx_tensor(*item) for item in (CONSTANTS | constants).items()]
    return ck.onnx_graph(
        path / "net.onnx", inputs or {"x": ["n", 4]}, outputs, nodes, tensors, functions
    )


@pytest.fixture
def agrees(ctl, tmp_path):
    """Imports a graph and compares the compiled model with a formula. Gives the report."""

    def check(source, function, *options, width=4):
        model, x = tmp_path / "model", X[:, :width]
        report = json.loads(ctl("import", source, "-o", model, "--json", *options).stdout)
        assert_close(evaluate(ctl, model, write_csv(tmp_path / "x.csv", x)), function(x))
        return report

    return check


def softplus(x):
    return np.logaddexp(0, x)


def normalized(x, epsilon):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("text", "function", "curve"),
    [
        ("a = Elu(h) alpha=0.5", lambda h: np.where(h > 0, h, np.expm1(h) / 2), "elu"),
        ("a = Selu(h)", lambda h: 1.050701 * np.where(h > 0, h, 1.6732632 * np.expm1(h)), "selu"),
        ("a = Gelu(h)", lambda h: h / 2 * (1 + erf(h / 2**0.5)), "gelu"),
        ('a = Gelu(h) approximate="tanh"', gelu_tanh, "gelu_tanh"),
        ("a = Mish(h)", lambda h: h * np.tanh(softplus(h)), "mish"),
        ("n = Neg(h); a = Abs(n)", abs, "abs"),
        ("a = Exp(h)", np.exp, "exp"),
        ("a = Swish(h) alpha=2.0", lambda h: ck.silu(2 * h) / 2, "silu"),
        (
            "d = Div(h, 1.4142135); e = Erf(d); p = Add(e, 1.0); m = Mul(h, p); a = Mul(m, 0.5)",
            lambda h: h / 2 * (1 + erf(h / 2**0.5)),
            "gelu",
        ),
        (
            "c = Pow(h, 3.0); k = Mul(0.044715, c); s = Add(h, k); u = Mul(s, 0.7978846); "
            "t = Tanh(u); p = Add(1.0, t); m = Mul(h, 0.5); a = Mul(m, p)",
            gelu_tanh,
            "gelu_tanh",
        ),
        ("s = Softplus(h); t = Tanh(s); a = Mul(h, t)", lambda h: h * np.tanh(softplus(h)), "mish"),
        ("s = Softplus(h); g = Greater(h, 20.0); a = Where(g, h, s)", softplus, "softplus"),
        (
            "s = Softplus(h); g = Greater(h, 1.0); a = Where(g, h, s)",
            lambda h: np.where(h > 1, h, softplus(h)),
            None,
        ),
        (
            "k = Mul(h, 1.702); s = Sigmoid(k); a = Mul(h, s)",
            lambda h: ck.silu(1.702 * h) / 1.702,
            None,
        ),
        ("a = Clip(h, -0.5, 1.5)", lambda h: h.clip(-0.5, 1.5), None),
        ("m = Max(h, S); a = Min(m, G)", lambda h: np.minimum(np.maximum(h, SHIFT), GAIN), None),
        ("a = PRelu(h, S)", lambda h: np.where(h > 0, h, SHIFT * h), None),
        ("t = Tanh(h); a = Add(t, h)", lambda h: np.tanh(h) + h, None),
        ("a = Softmax(h)", lambda h: np.exp(h) / np.exp(h).sum(1, keepdims=True), None),
        (
            "n = BatchNormalization(h, G, S, B, G) epsilon=0.25; a = Tanh(n)",
            lambda h: np.tanh((h - B) / np.sqrt(GAIN + 0.25) * GAIN + SHIFT),
            "tanh",
        ),
        (
            "a = LayerNormalization(h, G, S) epsilon=0.5",
            lambda h: normalized(h, 0.5) * GAIN + SHIFT,
            None,
        ),
        (
            "m = ReduceMean(h) axes=[-1]; d = Sub(h, m); q = Pow(d, 2.0); "
            "v = ReduceMean(q) axes=[-1]; e = Add(v, 0.001); r = Sqrt(e); a = Div(d, r)",
            lambda h: normalized(h, 0.001),
            None,
        ),
        (
            "p, q = Split(h, [2,4]) axis=1; a = Concat(q, p) axis=-1",
            lambda h: np.roll(h, 4, 1),
            None,
        ),
        ("a = Slice(h, [-1], [-99], [1], [-1])", lambda h: h[:, ::-1], None),
        ("a = Gather(h, [5,0,0,2,-2,1]) axis=1", lambda h: h[:, [5, 0, 0, 2, 4, 1]], None),
        (
            "r = Reshape(h, [0,2,-1]); t = Transpose(r) perm=[0,2,1]; a = Flatten(t)",
            lambda h: h.reshape(-1, 2, 3).swapaxes(1, 2).reshape(-1, 6),
            None,
        ),
    ],
)
def test_hidden_layers(agrees, tmp_path, text, function, curve):
    source = graph(tmp_path, f"h = Gemm(x, W, B); {text}; y = MatMul(a, V)")
    report = agrees(source, lambda x: function(x @ W + B) @ V)
    assert not curve or (report["network"], report["parameters"]) == (f"mlp 4-6-2 ({curve})", 44)


def test_a_discrete_policy(agrees, tmp_path):
    def function(x):
        h = x @ W + B
        return np.stack([h.argmax(1), h.max(1) - np.log(np.exp(h).sum(1))], 1)

    text = "h = Gemm(x, W, B); l = LogSoftmax(h); y = ArgMax(l) axis=1; "
    text += "p = GatherElements(l, y) axis=1"
    agrees(graph(tmp_path, text, outputs=["y", "p"]), function)


def test_tensors_are_chosen_by_name(agrees, refusal, tmp_path):  # noqa: F811
    text = "h = Gemm(x, W, B); y = MatMul(h, V); q = Mul(y, u); r = RandomNormalLike(y)"
    source = graph(tmp_path, text, {"u": [1, 1], "x": [1, 4]}, ["y", "q", "r"])

    def y(x):
        return (x @ W + B) @ V

    assert 'output "r", which --outputs can leave out: node 3 (RandomNormalLike' in refusal(source)
    assert 'outputs are "y", "q", "r"' in refusal(source, "--outputs", "z")
    assert "an input that was not chosen" in refusal(source, "--outputs", "q", "--inputs", "x")
    agrees(source, y, "--outputs", "y")
    agrees(
        source,
        lambda x: np.hstack([y(x[:, 1:]) * x[:, :1], y(x[:, 1:])]),
        "--outputs",
        "q,y",
        width=5,
    )
    agrees(source, lambda x: y(x[:, :4]) * x[:, 4:], "--outputs", "q", "--inputs", "x,u", width=5)


@pytest.mark.parametrize("rows", [2, 64])
def test_a_fixed_batch_is_one_row(agrees, tmp_path, rows):
    text = f"h = Gemm(x, W, B); t = Tanh(h); r = Reshape(t, [{rows},6]); y = MatMul(r, V)"
    agrees(graph(tmp_path, text, {"x": [rows, 4]}), lambda x: np.tanh(x @ W + B) @ V)


def test_rows_that_differ_or_mix_are_no_batch(agrees, tmp_path):
    shape = {"x": [2, 2]}
    agrees(graph(tmp_path, "y = Mul(x, [[1.0],[2.0]])", shape), lambda x: x * [1, 1, 2, 2])
    agrees(graph(tmp_path, "y = Gather(x, [1,0])", shape), lambda x: x[:, [2, 3, 0, 1]])


def test_a_mean_far_from_zero_costs_no_precision(ctl, tmp_path):
    source = graph(
        tmp_path, "d = Sub(x, 1048576.0); n = Div(d, 2.0); h = Gemm(n, W, B); y = Tanh(h)"
    )
    x = np.round(X[:, :4] * 8) / 8
    ctl("import", source, "-o", tmp_path / "model")
    found = evaluate(ctl, tmp_path / "model", write_csv(tmp_path / "x.csv", x + 2**20))
    assert_close(found, np.tanh(x / 2 @ W + B))


def function_of(name, text, default=None):
    defaults = [(11, ck.message((1, "k"), (2, default)))] if default else []
    body = [(7, node) for node in nodes_of(text)[0]]
    return ck.message((1, name), (4, "p"), (5, "q"), *body, *defaults)


def test_functions_pass_attributes_and_have_defaults(agrees, tmp_path):
    functions = [
        function_of("Inner", "q = LeakyRelu(p) alpha=@k", 0.5),
        function_of("Outer", "t = Inner(p); q = Inner(t) k=@k"),
    ]
    source = graph(tmp_path, "y = Outer(x) k=0.25", functions=functions)
    agrees(source, lambda x: np.where(x > 0, x, x / 8))


def test_what_is_no_static_network_is_refused_by_name(refusal, tmp_path):  # noqa: F811
    image = {"x": [1, 3, 224, 224]}
    for text, inputs, message in [
        ("y = LSTM(x, W, W)", None, '(LSTM ""): recurrent'),
        ("y = GRU(x, W, W)", {"x": ["t", "n", "c"]}, '(GRU ""): recurrent'),
        ("y = Conv(x, [[[1.0,2.0]]])", {"x": [1, 1, 4]}, '(Conv ""): convolutional'),
        ("y = Conv(x, W)", image, '(Conv ""): convolutional'),
        ("q = QuantizeLinear(x, 1.0); y = DequantizeLinear(q, 1.0)", None, "QuantizeLinear"),
        ("y = Relu(x) mystery=1", None, 'attribute "mystery"'),
        ("y = Cast(x) to=7", None, "rounds to integers"),
        ("y = BatchNormalization(x, G, S, B, G) training_mode=1", None, "eval()"),
    ]:
        assert message.lower() in refusal(graph(tmp_path, text, inputs)).lower()


def test_graphs_without_end_are_refused(refusal, tmp_path):  # noqa: F811
    chain = "; ".join(f"v{k + 1} = Tanh(v{k})" for k in range(3000))
    doubling = [function_of(f"F{k}", f"t = F{k + 1}(p); q = F{k + 1}(t)") for k in range(28)]
    doubling.append(function_of("F28", "q = Neg(p)"))
    for text, functions, message in [
        ("a = Add(x, y); y = Relu(a)", [], "a cycle"),
        ("y = F(x)", [function_of("F", "q = F(p)")], "call themselves"),
        ("y = F0(x)", doubling, "too large"),
        ("y = Expand(x, [100000,100000,4])", [], "too large"),
        (f"v0 = Neg(x); {chain}; y = Neg(v3000)", [], "nodes deep"),
        (f"v0 = Neg(x); {chain}; y = Neg(v300)", [], "more than 256 layers"),
    ]:
        assert message in refusal(graph(tmp_path, text, functions=functions))


def test_a_graph_is_a_residual_and_is_quantised(ctl, tmp_path):
    plant, model, few = tmp_path / "p.plant", tmp_path / "model", tmp_path / "few"
    plant.write_text(
        "version 1\nstep 0.1 s\nintegrator euler\nstate a, b, c, d\n"
        "residual r, s = network(a, b, c, d)\na' = r\nb' = s\nc' = -c\nd' = -d\n"
    )
    source = graph(tmp_path, "h = Gemm(x, W, B); e = Elu(h); k = Add(e, h); y = MatMul(k, V)")
    ctl("import", source, "--plant", plant, "--no-scaling", "-o", model)
    x = np.array([0.5, -1, 2, 0.25])
    report = json.loads(ctl("linearize", model, "--state", "0.5,-1,2,0.25", "--json").stdout)
    slopes = (W * (1 + np.exp(np.minimum(x @ W + B, 0)))) @ V
    assert np.array(report["A"])[:2] == pytest.approx(np.eye(4)[:2] + 0.1 * slopes.T, abs=1e-6)
    ctl("quant", model, "--bits", 12, "--steps", 5, "-o", few)
    points = write_csv(tmp_path / "x.csv", X[:, :4] / 2)
    assert 0 < abs(evaluate(ctl, few, points) - evaluate(ctl, model, points)).max() < 5e-3
