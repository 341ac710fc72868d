# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinn_loop.h."""

from ctypes import c_double, c_float, c_uint32, c_uint64, c_void_p
from typing import Annotated

from ._ffi import (
    U32,
    U64,
    Float,
    Int,
    New,
    Path,
    Pointer,
    Status,
    Status64,
    Structure,
    function,
    structure,
)

ANY_PERIOD, TIMED_SAMPLES = 1, 2
MEASURE_EARLY, STOP_ON_ALARM = 4, 8
OVERRUNS = ("catch-up", "skip", "stop")
CONTEXTS = ("any", "interrupt", "thread")
LATE, STALE, OUT_OF_RANGE, CORRECTED, ALARM = (1 << bit for bit in range(5))


@structure("hrpinn_loop_observer")
class Observer(Structure):
    measurements: U32
    persistence: U32
    threshold: float
    column: Annotated[list[int], c_uint32 * 32]
    scale: Annotated[list[float], c_double * 32]
    gain: Annotated[list[list[float]], c_double * 32 * 32]


@structure("hrpinn_loop_config")
class Config(Structure):
    period_ns: U64
    budget_ns: U64
    cycles: U64
    flags: U32
    cpu: Int
    priority: U32
    overrun: U32
    catch_up_limit: U32
    stale: U32
    stale_limit: U32
    row_slots: U32
    sample_slots: U32
    padding: U32
    state: Annotated[list[float], c_double * 32]
    inputs: Annotated[list[float], c_float * 16]
    observer: Observer


@structure("hrpinn_loop_options")
class Options(Structure):
    flags: U32
    context: U32
    early_ns: U64
    heartbeat_ns: U64
    trigger_ns: U64
    padding: Annotated[list[int], c_uint64 * 4]


@structure("hrpinn_loop_row")
class Row(Structure):
    sequence: U64
    period: U64
    sample: U64
    model_ns: U64
    deadline_ns: U64
    wake_ns: U64
    publish_ns: U64
    flags: U32
    swaps: U32
    level: Float
    write_ns: U32


@structure("hrpinn_loop_timing")
class Timing(Structure):
    min_ns: U64
    max_ns: U64
    total_ns: U64
    buckets: Annotated[list[int], c_uint64 * 32]


@structure("hrpinn_loop_stats")
class Stats(Structure):
    late_wakeups: U64
    slow_steps: U64
    backlog: U64
    skipped: U64
    stale: U64
    out_of_range: U64
    alarms: U64
    first_alarm: U64
    wakeup: Timing
    step: Timing


@structure("hrpinn_loop_shared")
class Shared(Structure):
    samples_written: U64
    rows_read: U64
    heartbeat: U64
    padding: Annotated[list[int], c_uint64 * 5]
    rows_written: U64
    periods: U64
    start_ns: U64
    end: U32
    end_port: U32
    stats: Stats
    state: Annotated[list[float], c_double * 32]
    context: U32
    reason: U32
    unsafe_port: U32
    padding2: U32
    write: Timing


@function("model")
def hrpinn_loop_defaults(config: Config) -> None: ...


@function("model")
def hrpinn_loop_read_observer(program: Pointer, path: Path, observer: Observer) -> Status: ...


@function("model")
def hrpinn_loop_open(
    program: Pointer, config: Config, options: Options, state: Pointer, inputs: Pointer, ports: Path
) -> New: ...


@function("model")
def hrpinn_loop_close(loop: Pointer) -> None: ...


@function("model")
def hrpinn_loop_status(loop: Pointer) -> Pointer: ...


@function("model")
def hrpinn_loop_reason(loop: Pointer) -> bytes: ...


@function("model")
def hrpinn_loop_start(loop: Pointer, start_ns: U64) -> Status: ...


@function("model")
def hrpinn_loop_stop(loop: Pointer) -> Int: ...


@function("model")
def hrpinn_loop_swap(loop: Pointer, program: Pointer, flags: U32) -> Status: ...


@function("model")
def hrpinn_loop_set(loop: Pointer, names: Pointer, values: Pointer, count: U32) -> Status: ...


@function("model")
def hrpinn_loop_beat(loop: Pointer) -> None: ...


@function("model")
def hrpinn_loop_write_double(loop: Pointer, inputs: Pointer, measurements: Pointer) -> Status64: ...


@function("model")
def hrpinn_loop_write_double_for(
    loop: Pointer, period: U64, inputs: Pointer, measurements: Pointer
) -> Int: ...


@function("model")
def hrpinn_loop_read(loop: Pointer, row: c_void_p, lost: c_uint64) -> Int: ...


@function("model")
def hrpinn_loop_read_newest(loop: Pointer, row: c_void_p, lost: c_uint64) -> Int: ...


@function("model")
def hrpinn_loop_values(loop: Pointer) -> Pointer: ...


@function("model")
def hrpinn_loop_wait(loop: Pointer, timeout_ms: Int) -> Int: ...
