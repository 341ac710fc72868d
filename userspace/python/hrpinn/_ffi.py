# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Declares the C libraries' functions and structures to ctypes, from annotations.

    @structure("hrpinn_compile_options")
    class CompileOptions(Structure):
        target: Int
        layers_only: bool
        budget: Long

    @function("model")
    def hrpinn_model_save(model: Pointer, path: Path) -> Status: ...

A parameter that is a structure or a ctypes number is passed by reference, and None is NULL.
Every call releases the GIL. A test holds all the declarations against the headers.
"""

import ctypes
import functools
import operator
import os
import sys
import typing
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import Structure as Structure
from typing import Annotated, Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from .errors import Error, InputError, Note, error_for

Array = NDArray[np.float64]
Values = ArrayLike | Mapping[str, Any]
Report = Callable[[float, str], object]

Int = Annotated[int, ctypes.c_int]
Long = Annotated[int, ctypes.c_long]
Size = Annotated[int, ctypes.c_size_t]
U32 = Annotated[int, ctypes.c_uint32]
U64 = Annotated[int, ctypes.c_uint64]
Float = Annotated[float, ctypes.c_float]
Name = Annotated[bytes, ctypes.c_char * 64]
# An address; as a parameter also a contiguous NumPy array, bytes or a ctypes array.
Pointer = Annotated[Any, ctypes.c_void_p]
Path = Annotated[str | os.PathLike[str] | None, ctypes.c_char_p]
# Results that raise the library's error: if negative, if NULL, and if NULL. The last is freed.
Status = Annotated[int, ctypes.c_int, "status"]
Status64 = Annotated[int, ctypes.c_int64, "status"]
New = Annotated[int, ctypes.c_void_p, "new"]
NewText = Annotated[str, ctypes.c_void_p, "text"]

STRUCTURES: dict[str, type[Structure]] = {}
FUNCTIONS: dict[str, tuple[Any, list[Any]]] = {}

_PLAIN = {bool: ctypes.c_bool, float: ctypes.c_double, str: ctypes.c_char_p, bytes: ctypes.c_char_p}
_S = TypeVar("_S", bound=type[Structure])
_P = ParamSpec("_P")
_R = TypeVar("_R")

free = ctypes.CDLL(None).free
free.argtypes, free.restype = [ctypes.c_void_p], None


@functools.cache
def library(part: str) -> ctypes.CDLL:
    """Loaded on first use, so that only training needs BLAS."""
    path = os.path.join(os.path.dirname(_core.library), f"libhrpinn-{part}.so.1")
    return ctypes.CDLL(path, use_errno=True)


def last_error(code: int) -> Error:
    return error_for(code, hrpinn_error())


def warn(text: str, category: type[Warning] = Note) -> None:
    """Warns at the line that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


@contextmanager
def progress(report: Report | None = None) -> Iterator[int]:
    """A struct hrpinn_progress. Ctrl-C or an error in `report` cancels the call, and is raised."""
    hooks = _core.Progress(report, warn)
    try:
        yield hooks.address()
    finally:
        hooks.reraise()


def text(value: str | bytes) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"found {type(value).__name__}, expected text")
    encoded = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    if b"\0" in encoded:
        raise InputError(f"found a NUL character in {value[:40]!r}")
    return encoded


def texts(values: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    """An array of strings that ends in NULL."""
    return (ctypes.c_char_p * (len(values) + 1))(*map(text, values))


def address(array: NDArray[Any]) -> int:
    """For a structure's field. The caller keeps the array alive."""
    if not array.flags.c_contiguous:
        raise TypeError("expected a contiguous array")
    return array.ctypes.data


def whole(name: str, value: Any, low: int, high: int) -> int:
    """ctypes would cut a number that does not fit down to size without a word."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not low <= (value := operator.index(value)) <= high:
        raise InputError(f"{name}: found {value}, expected {low} to {high}")
    return int(value)


def choice(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise InputError(f"{name}: found {value!r}, expected one of {', '.join(choices)}")
    return choices.index(value)


def _ctype(hint: Any) -> Any:
    if typing.get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    kinds = [kind for kind in typing.get_args(hint) if kind is not type(None)] or [hint]
    return _ctype(kinds[0]) if kinds[0] is not hint else _PLAIN.get(hint, hint)


def structure(name: str) -> Callable[[_S], _S]:
    """Lays a class out as `struct name`. A field of bytes is a `const char *`."""

    def declare(cls: _S) -> _S:
        cls._fields_ = [(field, _ctype(hint)) for field, hint in cls.__annotations__.items()]
        STRUCTURES[name] = cls
        return cls

    return declare


def _pointer(value: Any) -> Any:
    return address(value) if isinstance(value, np.ndarray) else value


def _parameter(name: str, hint: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The C type of a parameter, and what converts an argument that is not None."""
    ctype = _ctype(hint)
    if hint == Path:
        return ctype, lambda value: text(os.fspath(value))
    if ctype is ctypes.c_char_p:
        return ctype, text
    if hint == Pointer:
        return ctype, _pointer
    if hint in (bool, float):
        return ctype, hint
    if hint == Float:
        return ctype, float
    if typing.get_origin(hint) is Annotated:
        span = 1 << 8 * ctypes.sizeof(ctype)
        low = -span // 2 if ctype(-1).value < 0 else 0
        return ctype, lambda value: whole(name, value, low, low + span - 1)
    return ctypes.POINTER(ctype), ctypes.byref


def _result(hint: Any, value: Any) -> Any:
    if hint in (Status, Status64) and value < 0:
        raise last_error(-value)
    if hint in (New, NewText) and not value:
        raise last_error(ctypes.get_errno())
    if hint == NewText:
        string = ctypes.string_at(value)
        free(value)
        return string.decode(errors="surrogateescape")
    return value


def function(part: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Binds the function of that name in libhrpinn-`part`, or in a library below it."""

    def declare(stub: Callable[_P, _R]) -> Callable[_P, _R]:
        hints = dict(stub.__annotations__)
        result = hints.pop("return")
        parameters = [_parameter(*item) for item in hints.items()]
        FUNCTIONS[stub.__name__] = result and _ctype(result), [ctype for ctype, _ in parameters]

        @functools.cache
        def foreign() -> Any:
            found = library(part)[stub.__name__]
            found.restype, found.argtypes = FUNCTIONS[stub.__name__]
            return found

        @functools.wraps(stub)
        def call(*arguments: Any) -> Any:
            pairs = zip(parameters, arguments, strict=True)
            converted = [None if value is None else convert(value) for (_, convert), value in pairs]
            return _result(result, foreign()(*converted))

        return typing.cast(Callable[_P, _R], call)

    return declare


@function("model")
def hrpinn_error() -> bytes: ...
