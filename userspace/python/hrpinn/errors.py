# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What the package raises and warns of. Each message is the library's own."""

import errno
from typing import Any

__all__ = [
    "BlowUpError",
    "Error",
    "InputError",
    "NotFoundError",
    "Note",
    "OutOfMemoryError",
    "RangeWarning",
    "ResourceError",
]


class Error(Exception):
    """A call failed. `errno` is the code that the C library gave."""

    errno: Any = None


class InputError(Error, ValueError):
    """An argument, a description or a file's contents are wrong."""


class BlowUpError(Error, ArithmeticError):
    """A state or an output left the finite numbers. `rows` has a rollout's rows until then."""

    rows: Any = None


class ResourceError(Error, OSError):
    """A file, the device or a privilege could not be had."""


class NotFoundError(ResourceError, FileNotFoundError):
    """There is no such file or loaded program."""


class OutOfMemoryError(Error, MemoryError):
    """The library ran out of memory."""


class Note(UserWarning):
    """A remark on a call that went on."""


class RangeWarning(Note):
    """A network was used outside the range that it was trained on."""


_CLASSES = {
    errno.EINVAL: InputError,
    errno.EDOM: InputError,
    errno.EFBIG: InputError,
    errno.E2BIG: InputError,
    errno.ERANGE: BlowUpError,
    errno.ENOENT: NotFoundError,
    errno.ENOMEM: OutOfMemoryError,
}


def error_for(code: int, message: bytes) -> Error:
    error = _CLASSES.get(code, ResourceError)(message.decode(errors="replace"))
    error.errno = code
    return error
