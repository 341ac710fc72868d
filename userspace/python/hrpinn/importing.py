# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Networks from ONNX, state dicts and PyTorch modules, and their quantisation."""

import copy
import importlib
import io
import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _ffi
from . import _importing as c
from ._ffi import Array, Report, Values
from .errors import InputError
from .model import Backend, FilePath, Model, runner_options

__all__ = ["import_network", "quantization_study", "quantize"]

Names = str | Sequence[str] | None

CHECK_ROWS = 32
SPREAD = 0.25  # of the rows that check a module, relative to its example


def _names(names: Names) -> bytes | None:
    if names is None:
        return None
    return _ffi.text(names if isinstance(names, str) else ",".join(map(str, names)))


def _flat(result: Any) -> list[Array]:
    """The tensors that a module returned, in the order that its exporter lists them."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [part for item in result for part in _flat(item)]
    return [result.detach().double().numpy().reshape(-1)]


def _export(module: Any, example: Any, checks: bool) -> tuple[bytes, Array | None]:
    """The ONNX graph of a module in evaluation mode, and rows that the module computed itself."""
    torch = importlib.import_module("torch")
    module = copy.deepcopy(module).cpu().eval()
    weights = list(module.parameters())
    if example is None:
        first = next((weight for weight in weights if weight.ndim == 2), None)
        if first is None:
            raise InputError("the module has no Linear layer; give an example of its input")
        example = np.zeros((1, first.shape[1]))
    dtype = weights[0].dtype if weights else torch.float32
    given = example if isinstance(example, tuple) else (example,)
    tensors = tuple(torch.as_tensor(part).detach().to("cpu", dtype) for part in given)
    tensors = tuple(part[:1] if part.ndim > 1 else part for part in tensors)
    graph = io.BytesIO()
    # From 2.9 on, the default exporter needs packages that the older one does without.
    older = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    torch.onnx.export(module, tensors, graph, **older)
    if not checks:
        return graph.getvalue(), None
    generator, rows = torch.Generator().manual_seed(0), []
    with torch.no_grad():
        for _ in range(CHECK_ROWS):
            noise = [torch.randn(x.shape, generator=generator, dtype=dtype) for x in tensors]
            moved = [
                x + n * torch.where(x == 0, torch.ones_like(x), SPREAD * x)
                for x, n in zip(tensors, noise, strict=True)
            ]
            rows.append(np.concatenate(_flat(moved) + _flat(module(*moved))))
    finite = [row for row in rows if np.isfinite(row).all()]
    return graph.getvalue(), np.array(finite) if finite else None


def import_network(
    source: Any,
    backend: Backend = "user",
    *,
    example: Any = None,
    check: FilePath | ArrayLike | None = None,
    tolerance: float = 1e-4,
    plant: FilePath | None = None,
    input_names: Names = None,
    output_names: Names = None,
    inputs: Names = None,
    outputs: Names = None,
    part: Names = None,
    order: Names = None,
    activation: Names = None,
    input_activation: str | None = None,
    activation_place: str | None = None,
    slope: float | None = None,
    norm_groups: int = 0,
    epsilon: float = 0,
    input_statistics: Names = None,
    output_statistics: Names = None,
    base_path: str | None = None,
    mult_arity: ArrayLike | None = None,
    input_offset: ArrayLike | None = None,
    input_scale: ArrayLike | None = None,
    output_offset: ArrayLike | None = None,
    output_scale: ArrayLike | None = None,
    input_low: ArrayLike | None = None,
    input_high: ArrayLike | None = None,
    no_scaling: bool = False,
    no_hold: bool = False,
    report: Report | None = None,
) -> Model:
    """Makes a model of a torch.nn.Module, or of the path or bytes of an ONNX file or state dict.

    The options are those of `hrpinnctl import`. `check` may also be an array of rows, and `plant`
    the text of a description. A module is exported for `example`, its input or a tuple of them,
    which by default is a row as wide as its first Linear layer. It is then checked against its
    own results near that example.
    """
    if hasattr(source, "state_dict"):
        source, rows = _export(source, example, checks=check is None and not (inputs or outputs))
        check = rows if check is None else check
    options, arrays = c.ImportOptions(tolerance=tolerance, epsilon=epsilon), []
    options.no_scaling, options.no_hold = no_scaling, no_hold
    options.norm_groups = _ffi.whole("norm_groups", norm_groups, 0, 1024)
    for field, names in {
        "inputs": inputs,
        "outputs": outputs,
        "part": part,
        "order": order,
        "activations": activation,
        "input_activation": input_activation,
        "activation_place": activation_place,
        "input_statistics": input_statistics,
        "output_statistics": output_statistics,
        "base_path": base_path,
        "input_names": input_names,
        "output_names": output_names,
    }.items():
        setattr(options, field, _names(names))
    for field, numbers in {
        "slope": slope,
        "arities": mult_arity,
        "input_offset": input_offset,
        "input_scale": input_scale,
        "output_offset": output_offset,
        "output_scale": output_scale,
        "input_low": input_low,
        "input_high": input_high,
    }.items():
        arrays.append(_arrays.doubles(field, [] if numbers is None else numbers).reshape(-1))
        setattr(options, field, c.Numbers(_ffi.address(arrays[-1]), arrays[-1].size))
    if plant is not None:
        is_text = isinstance(plant, str) and "\n" in plant
        setattr(options, "plant_text" if is_text else "plant", _ffi.text(os.fspath(plant)))
    if isinstance(check, str | os.PathLike):
        options.check = _ffi.text(os.fspath(check))
    elif check is not None:
        arrays.append(table := _arrays.doubles("check", check))
        if table.ndim != 2:
            raise InputError(f"check: found the shape {table.shape}, expected rows and columns")
        options.check_rows = _ffi.address(table)
        options.check_count, options.check_columns = table.shape
    how = runner_options(backend)
    with _ffi.progress(report) as progress:
        if isinstance(source, bytes):
            model = c.hrpinn_import_parse(source, len(source), None, options, None, progress)
        else:
            model = c.hrpinn_import(source, options, None, progress)
    return Model._from_model(model, how)


def _quant_options(
    model: Model, bits: int | None, scheme: str | None, points: Values | None
) -> tuple[c.QuantOptions, list[Array]]:
    """With the arrays that they point to."""
    options, arrays = c.QuantOptions(), []
    options.bits = 0 if bits is None else _ffi.whole("bits", bits, 2, 16)
    options.scheme = 0 if scheme is None else 1 + _ffi.choice("scheme", scheme, c.SCHEMES)
    if points is not None:
        with model.network() as network:
            arrays.append(_arrays.rows("points", points, network.inputs))
        options.points, options.point_count = _ffi.address(arrays[-1]), len(arrays[-1])
    return options, arrays


def quantize(
    model: Model,
    bits: int = 8,
    *,
    scheme: str = "compensated",
    points: Values | None = None,
    report: Report | None = None,
) -> Model:
    """A copy whose weights have `bits` bits. `points` are typical inputs of the network."""
    options, _kept = _quant_options(model, bits, scheme, points)
    with model._model() as pointer, _ffi.progress(report) as progress:
        result = c.hrpinn_quantize(pointer, options, None, progress)
    return Model._from_model(result, model._options)


def quantization_study(
    model: Model,
    bits: int | None = None,
    *,
    scheme: str | None = None,
    mode: str | None = None,
    points: Values | None = None,
    starts: Values | None = None,
    inputs: Values | None = None,
    steps: int | None = None,
    threshold: float = 0.1,
    report: Report | None = None,
) -> dict[str, Any]:
    """What few bits do to the model, as `hrpinnctl quant --json` reports it."""
    options, arrays = _quant_options(model, bits, scheme, points)
    options.mode = 0 if mode is None else 1 + _ffi.choice("mode", mode, c.MODES)
    options.threshold = threshold
    if starts is not None:
        arrays.append(_arrays.rows("starts", starts, model.states))
        options.starts, options.start_count = _ffi.address(arrays[-1]), len(arrays[-1])
    if inputs is not None:
        arrays.append(_arrays.rows("inputs", inputs, model.inputs))
        options.inputs, options.input_rows = _ffi.address(arrays[-1]), len(arrays[-1])
        options.steps = options.input_rows - 1
    if steps is not None:
        options.steps = _ffi.whole("steps", steps, 1, 1 << 25)
    with model._model() as pointer, _ffi.progress(report) as progress:
        return dict(json.loads(c.hrpinn_quant_study(pointer, options, progress)))
