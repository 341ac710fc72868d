# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinn_train.h, hrpinn_recording.h and hrpinn_fit.h."""

import ctypes
from typing import Annotated

from ._ffi import U32, New, NewText, Path, Pointer, Size, Status, Structure, function, structure

I32 = Annotated[int, ctypes.c_int32]
I64 = Annotated[int, ctypes.c_int64]

STARTS = ("auto", "measured", "estimated")
VIEWS = ("residual", "edges", "trajectories")
RECIPES = ("default", "paper")


@structure("hrpinn_known_value")
class KnownValue(Structure):
    name: bytes
    value: float


@structure("hrpinn_recording")
class Recording(Structure):
    path: bytes
    names: Pointer
    columns: Pointer
    column_count: Size
    rows: Size
    known: Pointer
    known_count: Size


@structure("hrpinn_signal_column")
class SignalColumn(Structure):
    signal: bytes
    column: bytes
    scale: float
    offset: float
    shift: float


@structure("hrpinn_recording_options")
class RecordingOptions(Structure):
    signals: Pointer
    signal_count: Size
    measure: Pointer
    measure_count: Size
    ranges: Pointer
    range_count: Size
    interval: float
    header_line: I64
    first_line: I64
    last_line: I64
    resample: bool
    ignore_time: bool


@structure("hrpinn_network_options")
class NetworkOptions(Structure):
    architecture: bytes
    activation: bytes
    widths: Pointer
    width_count: U32
    grid: U32
    order: U32


@structure("hrpinn_trained")
class Trained(Structure):
    model: Pointer
    report: Pointer


@structure("hrpinn_train_options")
class TrainOptions(Structure):
    network: NetworkOptions
    init: Pointer
    validation: Pointer
    validation_share: float
    state: Pointer
    window: U32
    start: U32
    iterations: U32
    batch: U32
    grid_updates: U32
    threads: U32
    seed: U32
    rate: float
    stiffness: float
    l1: float
    edge_entropy: float
    curriculum: float
    entropy: float
    physics_only: bool
    adam: bool
    no_surrogate: bool


@structure("hrpinn_score_options")
class ScoreOptions(Structure):
    state: Pointer
    warm_up: I32
    ahead: U32


@structure("hrpinn_samples")
class Samples(Structure):
    rows: Size
    inputs: U32
    x: Pointer
    y: Pointer
    names: Pointer


@structure("hrpinn_fit_options")
class FitOptions(Structure):
    network: NetworkOptions
    recipe: U32
    iterations: U32
    seed: U32
    curriculum: float
    entropy: float
    fixed_widths: bool
    per_edge: bool
    unscaled: bool


@function("train")
def hrpinn_dataset_read(
    model: Pointer, recordings: Pointer, count: Size, options: RecordingOptions, progress: Pointer
) -> New: ...
@function("train")
def hrpinn_dataset_free(dataset: Pointer) -> None: ...
@function("train")
def hrpinn_model_delay_input(model: Pointer, name: str, seconds: float) -> Status: ...
@function("train")
def hrpinn_train(
    model: Pointer, dataset: Pointer, options: TrainOptions, progress: Pointer, trained: Trained
) -> Status: ...
@function("train")
def hrpinn_score(
    runner: Pointer, dataset: Pointer, options: ScoreOptions, progress: Pointer
) -> NewText: ...
@function("train")
def hrpinn_plot(
    runner: Pointer,
    dataset: Pointer,
    view: U32,
    options: ScoreOptions,
    progress: Pointer,
    path: Path,
) -> Status: ...
@function("train")
def hrpinn_fit(
    samples: Samples, options: FitOptions, progress: Pointer, trained: Trained
) -> Status: ...
