# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Training, scoring and plotting on recordings, and fitting a bare network to samples."""

import ctypes
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _ffi
from . import _model as base
from . import _training as c
from ._ffi import Array, Report, Values
from .errors import InputError
from .model import Model

__all__ = ["Network", "Recordings", "Trained", "fit", "plot", "score", "train"]

U32_MAX = 2**32 - 1


@dataclass(frozen=True)
class Recordings:
    """Tables, and how to read them. Each is a file's path, a DataFrame, or a mapping of arrays.

    A table has a column for each input and measured signal, and may have times. NaN is a missing
    measurement. `known` gives constant inputs and starting states, for all tables or for each.
    """

    tables: Any
    columns: Mapping[str, str] = field(default_factory=dict)
    scale: Mapping[str, float] = field(default_factory=dict)
    offset: Mapping[str, float] = field(default_factory=dict)
    measure: Sequence[str] = ()
    known: Mapping[str, Any] | Sequence[Mapping[str, Any]] = field(default_factory=dict[str, Any])
    interval: float = 0
    resample: bool = False
    ignore_time: bool = False


@dataclass(frozen=True)
class Network:
    """The network to train. What is left out is the usual for the task."""

    architecture: str | None = None
    widths: Sequence[int] = ()
    activation: str | None = None
    grid: int = 0
    order: int = 0


@dataclass(frozen=True)
class Trained:
    """A model, and the report that `hrpinnctl` prints with `--json`."""

    model: Model
    report: dict[str, Any]

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.report.get("parameters", {}))

    @property
    def standard_errors(self) -> dict[str, float]:
        """Infinite for a parameter that the data do not determine."""
        errors = self.report.get("standard_errors", {})
        return {name: np.inf if error is None else error for name, error in errors.items()}


class _Call(ExitStack):
    """Keeps alive, and then frees, what the arguments of one call point to."""

    def __exit__(self, *details: Any) -> None:  # type: ignore[override]
        """Suppresses no error."""
        super().__exit__(*details)

    def keep(self, value: Any) -> int:
        self.callback(lambda: value)
        return _ffi.address(value) if isinstance(value, np.ndarray) else ctypes.addressof(value)

    def state(self, model: Model, state: Values | None) -> int | None:
        unknown = np.full(len(model.states), np.nan)
        if state is None:
            return None
        return self.keep(
            np.ascontiguousarray(_arrays.vector("state", state, model.states, unknown))
        )

    def network(self, network: Network) -> c.NetworkOptions:
        widths = [_ffi.whole("widths", width, 1, U32_MAX) for width in network.widths]
        return c.NetworkOptions(
            network.architecture and _ffi.text(network.architecture),
            network.activation and _ffi.text(network.activation),
            self.keep(np.array(widths, np.uint32)),
            len(widths),
            **_counts(grid=network.grid, order=network.order),
        )

    def recording(self, table: Any, known: Mapping[str, Any]) -> c.Recording:
        names, values = _arrays.settings(known)
        pairs = [c.KnownValue(*pair) for pair in zip(map(_ffi.text, names), values, strict=True)]
        recording = c.Recording(
            known=self.keep((c.KnownValue * len(pairs))(*pairs)), known_count=len(pairs)
        )
        if isinstance(table, str | os.PathLike):
            recording.path = _ffi.text(os.fspath(table))
            return recording
        columns = _columns(table)
        recording.names = self.keep(_ffi.texts(list(columns)))
        recording.columns = self.keep(np.array(list(map(self.keep, columns.values())), np.uintp))
        recording.column_count, recording.rows = len(columns), len(next(iter(columns.values())))
        return recording

    def dataset(self, model: int, data: Any, progress: int) -> int | None:
        if data is None:
            return None
        data = data if isinstance(data, Recordings) else Recordings(data)
        tables = data.tables if isinstance(data.tables, list | tuple) else [data.tables]
        known = [data.known] * len(tables) if isinstance(data.known, Mapping) else data.known
        if len(known) != len(tables) or not tables:
            raise InputError(f"found {len(tables)} tables and known values for {len(known)}")
        recordings = (c.Recording * len(tables))(*map(self.recording, tables, known))
        signals = [
            c.SignalColumn(
                _ffi.text(name),
                _ffi.text(str(data.columns[name])) if name in data.columns else None,
                data.scale.get(name, 0),
                data.offset.get(name, 0),
            )
            for name in {**data.columns, **data.scale, **data.offset}
        ]
        measure = data.measure.split(",") if isinstance(data.measure, str) else data.measure
        options = c.RecordingOptions(
            self.keep((c.SignalColumn * len(signals))(*signals)),
            len(signals),
            self.keep(_ffi.texts(measure)) if measure else None,
            len(measure),
            interval=data.interval,
            resample=data.resample,
            ignore_time=data.ignore_time,
        )
        dataset = c.hrpinn_dataset_read(model, recordings, len(tables), options, progress)
        self.callback(c.hrpinn_dataset_free, dataset)
        return dataset

    def score_options(self, model: Model, state: Values | None, warm_up: int | None) -> Any:
        samples = 0 if warm_up is None else _ffi.whole("warm_up", warm_up, 0, 2**31 - 1) or -1
        return c.ScoreOptions(self.state(model, state), samples)


def _counts(**values: int) -> dict[str, int]:
    return {name: _ffi.whole(name, value, 0, U32_MAX) for name, value in values.items()}


def _columns(table: Any) -> dict[str, Array]:
    """An array with two axes gives the columns of a vector: p_0, p_1..."""
    if hasattr(table, "columns"):
        table = _arrays.table(table)
    elif isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if not isinstance(table, Mapping):
        raise InputError("expected a path, a DataFrame, or a mapping from names to arrays")
    columns: dict[str, Array] = {}
    for name, values in table.items():
        array = _arrays.doubles(str(name), values)
        if array.ndim == 2 and array.shape[1] > 1:
            columns |= {f"{name}_{i}": array[:, i].copy() for i in range(array.shape[1])}
        elif array.ndim in (1, 2):
            columns[str(name)] = array.reshape(-1)
        else:
            raise InputError(f"{name}: found the shape {array.shape}, expected a column")
    if len({len(column) for column in columns.values()}) != 1:
        raise InputError("expected one or more columns, all of the same length")
    return columns


def _collect(run: Callable[[c.Trained], object], options: Any = None) -> Trained:
    result = c.Trained()
    try:
        run(result)
        model, result.model = result.model, None
        return Trained(
            Model._from_model(model, options), json.loads(ctypes.string_at(result.report))
        )
    finally:
        base.hrpinn_model_free(result.model)
        _ffi.free(result.report)


def train(
    model: Model,
    data: Any,
    *,
    network: Network | None = None,
    physics_only: bool = False,
    init: Model | None = None,
    validation: Any = 0.2,
    delay: Mapping[str, float] | None = None,
    state: Values | None = None,
    window: int = 0,
    start: str = "auto",
    optimiser: str = "lm",
    surrogate: bool = True,
    stiffness: float = 1,
    iterations: int = 0,
    seed: int = 0,
    threads: int = 0,
    progress: Report | None = None,
) -> Trained:
    """Fits the trainable parameters and the residuals of `model`, which stays as it is.

    `data` is a table, a list of tables, or `Recordings`. `validation` is the share at its end that
    is held out, or other data. `delay` gives inputs a dead time in seconds, which the model keeps.
    What the data leave undetermined, and any glitches, are reported as `Note` warnings too.
    """
    share = validation if isinstance(validation, int | float) else None
    if data is None or (share is not None and share < 0) or stiffness < 0:
        raise InputError("expected data, and a validation share and a stiffness of 0 or more")
    if share is None and isinstance(data, Recordings) and not isinstance(validation, Recordings):
        validation = replace(data, tables=validation, known={})
    with _Call() as call:
        hooks = call.enter_context(_ffi.progress(progress))
        plant = call.enter_context(model._model())
        for name, seconds in (delay or {}).items():
            c.hrpinn_model_delay_input(plant, name, seconds)
        dataset = call.dataset(plant, data, hooks)
        options = c.TrainOptions(
            network=call.network(network or Network()),
            init=call.enter_context(init._model()) if init else None,
            validation=call.dataset(plant, validation, hooks) if share is None else None,
            validation_share=share or -1,
            state=call.state(model, state),
            start=_ffi.choice("start", start, c.STARTS),
            stiffness=stiffness or -1,
            physics_only=physics_only,
            adam=_ffi.choice("optimiser", optimiser, ("lm", "adam")),
            no_surrogate=not surrogate,
            **_counts(window=window, iterations=iterations, seed=seed, threads=threads),
        )
        return _collect(
            lambda result: c.hrpinn_train(plant, dataset, options, hooks, result), model._options
        )


def score(
    model: Model,
    data: Any = None,
    *,
    state: Values | None = None,
    warm_up: int | None = None,
    ahead: int = 10,
    progress: Report | None = None,
) -> dict[str, Any]:
    """The errors of `model` on `data`, running free and `ahead` steps ahead."""
    with _Call() as call:
        hooks = call.enter_context(_ffi.progress(progress))
        dataset = call.dataset(call.enter_context(model._model()), data, hooks)
        options = call.score_options(model, state, warm_up)
        options.ahead = _ffi.whole("ahead", ahead, 1, U32_MAX)
        runner = call.enter_context(model._runner())
        return dict(json.loads(c.hrpinn_score(runner, dataset, options, hooks)))


def plot(
    model: Model,
    path: str | os.PathLike[str],
    data: Any = None,
    *,
    view: str | None = None,
    state: Values | None = None,
    warm_up: int | None = None,
) -> None:
    """Draws the "trajectories" on `data`, the "residual" or a KAN's "edges"."""
    index = _ffi.choice("view", view or ("residual" if data is None else "trajectories"), c.VIEWS)
    with _Call() as call:
        hooks = call.enter_context(_ffi.progress())
        dataset = call.dataset(call.enter_context(model._model()), data, hooks)
        options = call.score_options(model, state, warm_up)
        c.hrpinn_plot(call.enter_context(model._runner()), dataset, index, options, hooks, path)


def fit(
    x: ArrayLike,
    y: ArrayLike,
    *,
    network: Network | None = None,
    recipe: str = "default",
    iterations: int = 0,
    seed: int = 0,
    progress: Report | None = None,
) -> Trained:
    """Fits a bare network to the samples `x[rows, inputs]` and `y[rows]`."""
    names = [str(name) for name in getattr(x, "columns", ())]
    inputs, target = _arrays.doubles("x", x), _arrays.doubles("y", y)
    if inputs.ndim not in (1, 2) or target.shape != inputs.shape[:1]:
        raise InputError(f"found the shapes {inputs.shape} and {target.shape}, expected equal rows")
    with _Call() as call:
        hooks = call.enter_context(_ffi.progress(progress))
        samples = c.Samples(
            len(target),
            inputs.shape[1] if inputs.ndim == 2 else 1,
            call.keep(inputs),
            call.keep(target),
            call.keep(_ffi.texts([*names, str(getattr(y, "name", None) or "")])) if names else None,
        )
        options = c.FitOptions(
            network=call.network(network or Network()),
            recipe=_ffi.choice("recipe", recipe, c.RECIPES),
            **_counts(iterations=iterations, seed=seed),
        )
        return _collect(lambda result: c.hrpinn_fit(samples, options, hooks, result))
