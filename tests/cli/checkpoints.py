# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Checkpoints laid out as PyTorch and the KAN libraries save them, with their formulas in NumPy.

Each maker takes a generator and gives (tensors, function).
"""

import json
import struct

import numpy as np

DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I8": "i1", "I16": "<i2", "U8": "u1"}


def encode(array, dtype):
    if dtype == "BF16":
        return (array.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
    return array.astype(DTYPES[dtype]).tobytes()


def save(path, tensors, dtype="F32", metadata=None):
    header, data = ({"__metadata__": metadata} if metadata else {}), b""
    for name, array in sorted(tensors.items()):
        raw = encode(array, dtype)
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header, separators=(",", ":")).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def load(path):
    """(tensors, metadata)"""
    raw = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    header = json.loads(raw[8:start])
    metadata = header.pop("__metadata__")
    tensors = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        flat = np.frombuffer(raw[start + first : start + end], DTYPES[entry["dtype"]])
        tensors[name] = flat.reshape(entry["shape"]).copy()
    return tensors, metadata


def draw(rng, *shape):
    """Multiples of 1/128, which every float type holds exactly."""
    return rng.integers(-100, 101, shape) / 128


def silu(x):
    return x / (1 + np.exp(-x))


def layer_norm(x, gain, shift):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain + shift


def chain(*modules):
    """Each module is (stem, tensors, function)."""

    def function(x):
        for _, _, step in modules:
            x = step(x)
        return x

    return {stem + name: t for stem, own, _ in modules for name, t in own.items()}, function


def linear(rng, inputs, outputs, after=lambda x: x):
    t = {"weight": draw(rng, outputs, inputs), "bias": draw(rng, outputs)}
    return t, lambda x: after(x @ t["weight"].T + t["bias"])


def norm(rng, width):
    t = {"weight": draw(rng, width), "bias": draw(rng, width)}
    return t, lambda x: layer_norm(x, t["weight"], t["bias"])


def uneven_knots(rng, inputs, count):
    return np.cumsum(rng.integers(2, 7, (inputs, count)), 1) / 8 - count / 4


def b_splines(x, t, order):
    x = x[:, :, None]
    b = (x >= t[:, :-1]) & (x < t[:, 1:])
    for k in range(1, order + 1):
        rising = (x - t[:, : -k - 1]) / (t[:, k:-1] - t[:, : -k - 1])
        falling = (t[:, k + 1 :] - x) / (t[:, k + 1 :] - t[:, 1:-k])
        b = rising * b[:, :, :-1] + falling * b[:, :, 1:]
    return b


def efficient_kan(rng, inputs, outputs, order=3, base=silu):
    t = {
        "grid": uneven_knots(rng, inputs, 4 + 2 * order),
        "base_weight": draw(rng, outputs, inputs),
        "spline_weight": draw(rng, outputs, inputs, 3 + order),
        "spline_scaler": draw(rng, outputs, inputs),
    }

    def function(x):
        bases = b_splines(x, t["grid"], order)
        splines = np.einsum("sin,oin,oi->so", bases, t["spline_weight"], t["spline_scaler"])
        return splines + base(x) @ t["base_weight"].T

    return t, function


def pykan(rng, number, inputs, factors):
    """A layer whose nodes multiply these numbers of subnodes."""
    subnodes = sum(factors)
    grid, coef = uneven_knots(rng, inputs, 8), draw(rng, inputs, subnodes, 5)
    mask = 1.0 * (np.arange(inputs * subnodes).reshape(inputs, subnodes) % 5 != 1)
    base, spline = draw(rng, 2, inputs, subnodes)
    sub, node = draw(rng, 2, subnodes), draw(rng, 2, len(factors))
    own = {"grid": grid, "coef": coef, "mask": mask, "scale_base": base, "scale_sp": spline}
    t = {f"act_fun.{number}.{name}": value for name, value in own.items()}
    t[f"subnode_scale_{number}"], t[f"subnode_bias_{number}"] = sub
    t[f"node_scale_{number}"], t[f"node_bias_{number}"] = node
    t[f"symbolic_fun.{number}.mask"] = np.zeros((subnodes, inputs))
    t[f"symbolic_fun.{number}.affine"] = np.zeros((subnodes, inputs, 4))

    def function(x):
        y = np.einsum("sin,ion,io->so", b_splines(x, grid, 2), coef, spline * mask)
        y = (y + silu(x) @ (base * mask)) * sub[0] + sub[1]
        return np.multiply.reduceat(y, np.cumsum([0, *factors[:-1]]), 1) * node[0] + node[1]

    return t, function


def chebykan(rng, inputs, outputs, degree):
    t = {"cheby_coeffs": draw(rng, inputs, outputs, degree + 1), "arange": np.arange(degree + 1)}

    def function(x):
        bases = np.cos(np.arccos(np.tanh(x))[:, :, None] * t["arange"])
        return np.einsum("sin,ion->so", bases, t["cheby_coeffs"])

    return t, function


def fastkan(rng, inputs, outputs, normalize):
    centres, weight = np.linspace(-1, 2, 5), draw(rng, outputs, inputs * 5)
    base, base_function = linear(rng, inputs, outputs)
    gains, normalized = norm(rng, inputs) if normalize else ({}, lambda x: x)
    t = {"rbf.grid": centres, "spline_linear.weight": weight}
    t |= {f"base_linear.{name}": value for name, value in base.items()}
    t |= {f"layernorm.{name}": value for name, value in gains.items()}

    def function(x):
        bases = np.exp(-(((normalized(x)[:, :, None] - centres) / 0.75) ** 2))
        return bases.reshape(len(x), -1) @ weight.T + base_function(silu(x))

    return t, function


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """A protobuf message of (number, value) pairs."""
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value % 2**64)
        elif isinstance(value, float):
            data += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(raw)) + raw
    return data


def onnx_attribute(name, value):
    """A text that starts with @ names an attribute of the function that the node is in."""
    if isinstance(value, list):
        return message((1, name), *((8, number) for number in value))
    if isinstance(value, str):
        return message((1, name), (21, value[1:]) if value[0] == "@" else (4, value))
    return message((1, name), (3 if isinstance(value, int) else 2, value))


def onnx_node(operator, inputs, outputs, **attributes):
    ends = [*((1, name) for name in inputs), *((2, name) for name in outputs)]
    return message(*ends, (4, operator), *((5, onnx_attribute(*a)) for a in attributes.items()))


def onnx_tensor(name, array, location=None):
    whole = array.dtype.kind == "i"
    place = [(13, message((1, "location"), (2, location))), (14, 1)] if location else []
    data = place or [(9, array.astype("<i8").tobytes() if whole else encode(array, "F32"))]
    return message(*((1, size) for size in array.shape), (2, 7 if whole else 1), (8, name), *data)


def onnx_graph(path, inputs, outputs, nodes, tensors, functions=()):
    """`inputs` gives the shape of each, with a name for an axis of any size."""
    parts = [*((1, n) for n in nodes), *((5, t) for t in tensors)]
    for name, sizes in inputs.items():
        shape = message(*((1, message((2 if isinstance(n, str) else 1, n))) for n in sizes))
        parts.append((11, message((1, name), (2, message((1, message((1, 1), (2, shape))))))))
    parts += [(12, message((1, name))) for name in outputs]
    opset = 8, message((2, 17))
    path.write_bytes(message((1, 8), (7, message(*parts)), opset, *((25, f) for f in functions)))
    return path


def onnx(path, width, nodes, tensors):
    """A graph from "x" to "y"."""
    return onnx_graph(path, {"x": ["batch", width]}, ["y"], nodes, tensors)
