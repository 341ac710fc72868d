# SPDX-License-Identifier: GPL-2.0 OR MIT
"""ONNX's own tests of its operators, from libonnx-testdata: right or refused, never wrong."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
numpy_helper = pytest.importorskip("onnx.numpy_helper")
DATA = Path("/usr/share/libonnx-testdata/data")

# Each must pass at least one of its tests with an input that varies.
CLAIMED = """
Abs Add ArgMax BatchNormalization Cast CastLike Celu Clip Concat Cos Div Dropout Elu Erf Exp
Expand Flatten Gather GatherElements Gemm Greater GreaterOrEqual HardSigmoid HardSwish Identity
InstanceNormalization LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max
Mean Min Mul Neg PRelu Pow Reciprocal ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin
ReduceProd ReduceSum Relu Reshape Selu Shape Sigmoid Sin Size Slice Softmax Softplus Softsign
Split Sqrt Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Where
""".split()


def tensors(folder, stem):
    paths = sorted(folder.glob(f"test_data_set_0/{stem}_*.pb"), key=lambda p: (len(p.name), p))
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def variants(folder):
    """The graph with all its real inputs varying, and with only the first. Others are constants."""
    model = onnx.load(str(folder / "model.onnx"))
    if model.graph.node[0].op_type == "LayerNormalization":
        del model.graph.output[1:]  # the statistics, which only training reads
    weights = {tensor.name for tensor in model.graph.initializer}
    ends = [end for end in model.graph.input if end.name not in weights]
    if not all(end.type.HasField("tensor_type") for end in [*ends, *model.graph.output]):
        return
    given = dict(zip((end.name for end in ends), tensors(folder, "input"), strict=True))
    real = [name for name, value in given.items() if value.dtype.kind == "f"]
    for count in {len(real), min(len(real), 1)} - {0}:
        variant = onnx.ModelProto()
        variant.CopyFrom(model)
        for name in given.keys() - real[:count]:
            variant.graph.initializer.append(numpy_helper.from_array(given[name], name))
        yield variant, [given[name] for name in real[:count]]


def side_by_side(arrays, rows):
    return np.hstack([array.astype(float).reshape(rows, -1) for array in arrays])


@pytest.mark.skipif(not DATA.exists(), reason="libonnx-testdata is not installed")
def test_no_backend_test_is_wrong(hrpinn):
    passed, right, refused, wrong = set(), 0, 0, []
    for folder in sorted(path.parent for path in DATA.glob("*/*/model.onnx")):
        for graph, inputs in variants(folder):
            try:
                model = hrpinn.import_network(graph.SerializeToString(), "reference")
            except hrpinn.Error:
                refused += 1
                continue
            rows = sum(array.size for array in inputs) // len(model.inputs)
            outputs = tensors(folder, "output")[: len(graph.graph.output)]
            x, expected = side_by_side(inputs, rows), side_by_side(outputs, rows)
            size = np.sqrt(np.mean(expected**2))
            coarse = any(array.dtype == np.float16 for array in inputs)
            for backend in "reference", "user":
                # The compiler may refuse what floats cannot follow, and a run what is not finite.
                with contextlib.suppress(hrpinn.Error):
                    error = abs(model.copy(backend).evaluate(x) - expected)
                    if not (
                        error <= (1e-3 if coarse else 1e-4) * np.fmax(abs(expected), size)
                    ).all():
                        wrong.append((folder.name, backend, error.max()))
                    elif backend == "user":
                        right += 1
                        passed |= {node.op_type for node in graph.graph.node}
    print(f"{right} right, {refused} refused on import")
    assert not wrong
    assert [name for name in CLAIMED if name not in passed] == []
