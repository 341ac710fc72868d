# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinn.h and hrpinn_model.h."""

from ctypes import c_char, c_double, c_uint32
from typing import Annotated

from ._ffi import (
    U32,
    U64,
    Int,
    Long,
    Name,
    New,
    NewText,
    Path,
    Pointer,
    Size,
    Status,
    Structure,
    function,
    structure,
)

BACKENDS = ("kernel", "user", "reference")
TARGETS = ("model", "network", "normalized")
STATES, INPUTS, OUTPUTS, PARAMETERS, NETWORK_INPUTS, NETWORK_OUTPUTS = range(6)
FIRST_ROW, CHECK_RANGE = 1, 2
BOUNDED, WRAPS, POSITION, DISCRETE, TRAINABLE, TUNABLE, OPTIONAL = (1 << bit for bit in range(7))


@structure("hrpinn_info")
class Info(Structure):
    name: Name
    summary: Name
    id: U32
    owner: U32
    states: U32
    inputs: U32
    outputs: U32
    parameters: U32
    ops: U32
    size: U32
    cost: U32
    interpolates: bool
    feedthrough: bool
    step: float
    error: float
    tunables: U32
    hidden: U32
    history: U32
    outputs_first: bool
    native: bool


@structure("hrpinn_outcome")
class Outcome(Structure):
    steps: U64
    rows: U64
    error: U32
    out_of_range: U32


@structure("hrpinn_model_info")
class ModelInfo(Structure):
    origin: bytes
    integrator: bytes
    step: float
    substeps: U32
    has_plant: bool
    has_network: bool
    untrained: bool
    interpolates: bool


@structure("hrpinn_variable")
class Variable(Structure):
    name: Name
    flags: U32
    value: float
    low: float
    high: float
    offset: float
    scale: float


@structure("hrpinn_compile_options")
class CompileOptions(Structure):
    target: Int
    layers_only: bool
    budget: Long


@structure("hrpinn_runner_options")
class RunnerOptions(Structure):
    backend: Int
    compile: CompileOptions
    native: bool


@structure("hrpinn_trajectory")
class Trajectory(Structure):
    state: Pointer
    steps: U64
    inputs: Pointer
    input_rows: U64
    every: U64
    rows: Pointer
    sink: Pointer
    context: Pointer
    start: float
    flags: U32


@structure("hrpinn_verify_options")
class VerifyOptions(Structure):
    state: Pointer
    inputs: Pointer
    input_rows: U64
    steps: U64


@structure("hrpinn_verification")
class Verification(Structure):
    kernel: Int
    reference: Int
    steps_compared: U64
    worst_step: U64
    worst_share: float
    trajectory_gap: float
    half_step_gap: float
    blow_up_step: U64
    halving_matters: bool
    left_trained_range: bool
    failure: Annotated[bytes, c_char * 512]


@function("model")
def hrpinn_runner_keep(runner: Pointer, name: str, replace: bool) -> Status: ...


@function("model")
def hrpinn_native_tidy() -> None: ...


@function("model")
def hrpinn_unload(name: str) -> Status: ...


@function("model")
def hrpinn_model_parse(data: Pointer, size: Size, origin: str | None) -> New: ...


@function("model")
def hrpinn_model_copy(model: Pointer) -> New: ...


@function("model")
def hrpinn_model_free(model: Pointer) -> None: ...


@function("model")
def hrpinn_model_info(model: Pointer, info: ModelInfo) -> None: ...


@function("model")
def hrpinn_model_variables(model: Pointer, kind: Int, count: c_uint32) -> New: ...


@function("model")
def hrpinn_model_set_substeps(model: Pointer, substeps: U32) -> Status: ...


@function("model")
def hrpinn_model_description(model: Pointer) -> NewText: ...


@function("model")
def hrpinn_model_save(model: Pointer, path: Path) -> Status: ...


@function("model")
def hrpinn_model_export(
    model: Pointer, path: Path, format: str | None, options: CompileOptions | None
) -> Status: ...


@function("model")
def hrpinn_runner_create(model: Pointer, options: RunnerOptions) -> New: ...


@function("model")
def hrpinn_runner_open(source: Path, options: RunnerOptions) -> New: ...


@function("model")
def hrpinn_runner_reopen(runner: Pointer, backend: Int) -> New: ...


@function("model")
def hrpinn_runner_origin(runner: Pointer) -> bytes: ...


@function("model")
def hrpinn_runner_model(runner: Pointer) -> Pointer: ...


@function("model")
def hrpinn_runner_program(runner: Pointer) -> Pointer: ...


@function("model")
def hrpinn_runner_info(runner: Pointer) -> Pointer: ...


@function("model")
def hrpinn_runner_signals(runner: Pointer) -> Pointer: ...


@function("model")
def hrpinn_runner_method(runner: Pointer, tolerance: c_double | None) -> bytes | None: ...


@function("model")
def hrpinn_runner_parameters(runner: Pointer, count: c_uint32) -> New: ...


@function("model")
def hrpinn_runner_set(runner: Pointer, names: Pointer, values: Pointer, count: U32) -> Status: ...


@function("model")
def hrpinn_runner_reset(runner: Pointer) -> Status: ...


@function("model")
def hrpinn_runner_start(runner: Pointer, state: Pointer) -> Status: ...


@function("model")
def hrpinn_runner_check_step(runner: Pointer, state: Pointer, inputs: Pointer) -> Status: ...


@function("model")
def hrpinn_runner_batch(
    runner: Pointer,
    run: Trajectory,
    count: U64,
    finals: Pointer,
    outcomes: Pointer,
    progress: Pointer,
) -> Status: ...


@function("model")
def hrpinn_runner_verify(
    runner: Pointer, options: VerifyOptions, progress: Pointer, verdict: Verification
) -> Status: ...


@function("model")
def hrpinn_runner_inputs(
    runner: Pointer, headings: Pointer, columns: Pointer, count: Size, length: Size, inputs: Pointer
) -> Status: ...
