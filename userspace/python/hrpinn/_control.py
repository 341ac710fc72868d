# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinn_control.h and hrpinn_jacobian.h."""

from ctypes import c_uint32

from ._ffi import U32, U64, Int, New, Pointer, Status, Structure, function, structure

MEASURED, INPUTS, PARAMETERS = range(3)


@structure("hrpinn_linear")
class Linear(Structure):
    states: U32
    plant_states: U32
    inputs: U32
    measurements: U32
    step: float
    x: Pointer
    u: Pointer
    y: Pointer
    A: Pointer
    B: Pointer
    C: Pointer
    D: Pointer
    rate: Pointer
    rate_A: Pointer  # noqa: N815
    rate_B: Pointer  # noqa: N815


@structure("hrpinn_kalman")
class Kalman(Structure):
    gain: Pointer
    spread: Pointer
    decay: float


@structure("hrpinn_lqr_options")
class LqrOptions(Structure):
    state: Pointer
    inputs: Pointer
    command: bytes
    track: bytes
    state_weight: Pointer
    input_weight: Pointer
    integral_weight: Pointer
    low: Pointer
    high: Pointer


@structure("hrpinn_lqr")
class Lqr(Structure):
    description: bytes
    linear: Pointer
    commands: U32
    errors: U32
    u: Pointer
    e: Pointer
    gain: Pointer
    decay: float


@structure("hrpinn_filter_options")
class FilterOptions(Structure):
    measure: bytes
    estimate: bytes
    dead_reckon: bytes
    noise: Pointer
    process_noise: Pointer
    start: Pointer
    start_sd: Pointer
    gate: float
    threshold: float
    divergence: float
    persistence: U32
    iterations: U32
    covariance: bool


@structure("hrpinn_controller_options")
class ControllerOptions(Structure):
    filter: Pointer
    fade: float
    simulate: bool
    plant: Pointer
    sensor_noise: Pointer
    seed: U32


@structure("hrpinn_sparsity")
class Sparsity(Structure):
    states: U32
    inputs: U32
    outputs: U32
    entries: U32
    row: Pointer
    column: Pointer


@structure("hrpinn_matrices")
class Matrices(Structure):
    A: Pointer
    B: Pointer
    C: Pointer
    D: Pointer


@function("model")
def hrpinn_model_select(model: Pointer, among: Int, names: str | None, count: c_uint32) -> New: ...


@function("model")
def hrpinn_linearize(
    model: Pointer, state: Pointer, inputs: Pointer, measure: str | None
) -> New: ...


@function("model")
def hrpinn_linear_free(linear: Pointer) -> None: ...


@function("model")
def hrpinn_kalman_design(linear: Pointer, process_noise: Pointer, noise: Pointer) -> New: ...


@function("model")
def hrpinn_lqr_design(model: Pointer, options: LqrOptions) -> New: ...


@function("model")
def hrpinn_lqr_free(lqr: Pointer) -> None: ...


@function("model")
def hrpinn_model_with_jacobians(model: Pointer) -> New: ...


@function("model")
def hrpinn_model_with_filter(model: Pointer, options: FilterOptions) -> New: ...


@function("model")
def hrpinn_filter_tune(
    model: Pointer,
    options: FilterOptions,
    samples: Pointer,
    rows: U64,
    noise: Pointer,
    process_noise: Pointer,
    progress: Pointer,
) -> Status: ...


@function("model")
def hrpinn_model_with_controller(
    model: Pointer, controller: Pointer, options: ControllerOptions
) -> New: ...


@function("model")
def hrpinn_jacobian_open(program: Pointer) -> New: ...


@function("model")
def hrpinn_jacobian_close(jacobian: Pointer) -> None: ...


@function("model")
def hrpinn_jacobian_sparsity(jacobian: Pointer) -> Pointer: ...


@function("model")
def hrpinn_jacobian_rollout(
    jacobian: Pointer, state: Pointer, steps: U64, inputs: Pointer, rows: Pointer, result: Pointer
) -> Status: ...


@function("model")
def hrpinn_jacobian_expand(
    jacobian: Pointer, rows: Pointer, count: U64, matrices: Matrices
) -> None: ...
