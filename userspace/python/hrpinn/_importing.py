# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinn_import.h and hrpinn_quant.h."""

import ctypes
from typing import Annotated

from ._ffi import (
    U32,
    U64,
    Int,
    New,
    NewText,
    Path,
    Pointer,
    Size,
    Structure,
    function,
    structure,
)

I64 = Annotated[int, ctypes.c_int64]

SCHEMES = ("compensated", "tensor")
MODES = ("full", "residual_only", "weights_only", "acts_only", "input_only")


@structure("hrpinn_numbers")
class Numbers(Structure):
    value: Pointer
    count: Size


@structure("hrpinn_import_options")
class ImportOptions(Structure):
    inputs: bytes
    outputs: bytes
    part: bytes
    order: bytes
    activations: bytes
    input_activation: bytes
    activation_place: bytes
    input_statistics: bytes
    output_statistics: bytes
    base_path: bytes
    slope: Numbers
    epsilon: float
    norm_groups: U32
    arities: Numbers
    plant: bytes
    plant_text: bytes
    input_names: bytes
    output_names: bytes
    input_offset: Numbers
    input_scale: Numbers
    output_offset: Numbers
    output_scale: Numbers
    input_low: Numbers
    input_high: Numbers
    no_scaling: bool
    no_hold: bool
    check: bytes
    header_line: I64
    first_line: I64
    last_line: I64
    check_rows: Pointer
    check_count: Size
    check_columns: Size
    tolerance: float


@structure("hrpinn_quant_options")
class QuantOptions(Structure):
    scheme: Int
    mode: Int
    bits: U32
    points: Pointer
    point_count: U64
    starts: Pointer
    start_count: U64
    inputs: Pointer
    input_rows: U64
    steps: U64
    threshold: float


@function("model")
def hrpinn_import(
    path: Path, options: ImportOptions, report: Pointer, progress: Pointer
) -> New: ...


@function("model")
def hrpinn_import_parse(
    data: Pointer,
    size: Size,
    origin: Path,
    options: ImportOptions,
    report: Pointer,
    progress: Pointer,
) -> New: ...


@function("model")
def hrpinn_quantize(
    model: Pointer, options: QuantOptions, report: Pointer, progress: Pointer
) -> New: ...


@function("model")
def hrpinn_quant_study(model: Pointer, options: QuantOptions, progress: Pointer) -> NewText: ...
