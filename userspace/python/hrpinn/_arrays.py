# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Turns the ways in which users spell states and inputs into arrays of doubles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._ffi import Array, Values
from .errors import InputError


def doubles(what: str, values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        values = values.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return np.require(array, np.float64, ["C", "A"])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what}: expected real numbers: {error}") from None
    raise InputError(f"{what}: found {array.dtype.name} values, expected real numbers")


def is_named(values: Any) -> bool:
    """A mapping, or a DataFrame or Series, unless those have only pandas's own numbering."""
    if not hasattr(values, "keys"):
        return False
    return isinstance(values, dict) or any(isinstance(key, str) for key in values.keys())


def _by_name(what: str, values: Any, names: Sequence[str]) -> dict[str, Array]:
    """A vector may be given whole: p for p_0, p_1... A table may have other columns too."""
    found = {}
    for key in values.keys():
        if key in names:
            found[key] = doubles(f"{what}: {key}", values[key])
        elif f"{key}_0" in names:
            size = sum(f"{key}_{i}" in names for i in range(len(names)))
            vector = doubles(f"{what}: {key}", values[key])
            if vector.shape[-1:] != (size,):
                raise InputError(
                    f"{what}: {key} has the shape {vector.shape}, expected {size} wide"
                )
            found |= {f"{key}_{i}": vector[..., i] for i in range(size)}
        elif isinstance(values, dict):
            raise InputError(f"{what}: unknown name {key!r}; expected {_listed(names)}")
    return found


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names) or "none"


def columns(
    what: str, values: Values, names: Sequence[str], defaults: Array | None = None
) -> Array:
    """An array whose last axis runs over `names`. For a single name that axis may be missing."""
    if not is_named(values):
        return doubles(what, values)
    found = _by_name(what, values, names)
    for i, name in enumerate(names):
        if name not in found and (defaults is None or not (found or isinstance(values, dict))):
            raise InputError(f"{what}: found nothing named {name!r}; expected {_listed(names)}")
        if name not in found and defaults is not None:
            found[name] = defaults[i]
    try:
        parts = np.broadcast_arrays(*(found[name] for name in names))
    except ValueError:
        raise InputError(f"{what}: the signals differ in length") from None
    return np.stack(parts, axis=-1) if parts else np.empty(0)


def refuse_shape(what: str, array: Array, names: Sequence[str]) -> InputError:
    return InputError(
        f"{what}: found the shape {array.shape}, expected a value for each of: {_listed(names)}"
    )


def vector(what: str, values: Values, names: Sequence[str], defaults: Array | None = None) -> Array:
    array = columns(what, values, names, defaults)
    if array.size != len(names) or array.squeeze().ndim > 1:
        raise refuse_shape(what, array, names)
    return array.reshape(-1)


def rows(what: str, values: Values, names: Sequence[str]) -> Array:
    """One row or several. For a single signal, a flat sequence is a column."""
    array = columns(what, values, names)
    if array.ndim < 2 and len(names) == 1:
        array = array.reshape(-1, 1)
    elif array.ndim == 1:
        array = array[np.newaxis]
    if array.ndim != 2 or array.shape[1] != len(names) or not len(array):
        raise refuse_shape(what, array, names)
    return array


def finite(what: str, array: Array, names: Sequence[str]) -> Array:
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{what}: {names[place[-1]]} is {array[place]}, which is not finite")
    return array


def stack(what: str, values: Values, names: Sequence[str]) -> Array:
    """Rows for each of several trajectories. With two axes, each has one row, or one column."""
    array = columns(what, values, names)
    if len(names) == 1 and array.ndim in (1, 2):
        array = array.reshape(len(array), -1, 1) if array.size else array
    elif array.ndim == 2:
        array = array[:, np.newaxis]
    if array.ndim != 3 or array.shape[2] != len(names) or 0 in array.shape[:2]:
        raise refuse_shape(what, array, names)
    return array


def settings(values: Mapping[str, Any]) -> tuple[list[str], Array]:
    """Names and numbers, with each vector or matrix spelt out by its elements."""
    found = {
        "_".join([name, *map(str, index)]): number
        for name, value in values.items()
        for index, number in np.ndenumerate(doubles(name, value))
    }
    return list(found), np.array(list(found.values()), np.float64)


def table(frame: Any) -> dict[str, Array]:
    """A DataFrame's columns of numbers or times, and its index unless that only counts rows."""
    columns = [(str(name), values) for name, values in frame.items()]
    if frame.index.name is not None or frame.index.dtype.kind in "fmM":
        columns += (
            [] if frame.index.name in frame else [(str(frame.index.name or "t"), frame.index)]
        )
    found: dict[str, Array] = {}
    for name, values in columns:
        if values.dtype.kind in "mM":
            times = np.asarray(values.values)
            name, values = "time (s)", (times - times[:1]) / np.timedelta64(1, "s")
        try:
            numbers = np.ascontiguousarray(values, np.float64)
        except (TypeError, ValueError):
            continue
        if name in found and name != "time (s)":
            raise InputError(f"the table has two columns called {name!r}")
        found.setdefault(name, numbers)
    return found
