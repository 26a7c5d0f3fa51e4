"""The Rust library, whose side of these calls is in src/python/."""

import ctypes
import os
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

import lakesift

_LIBRARY = ctypes.CDLL(os.fspath(Path(__file__).with_name("liblakesift_sql.so")))
_STREAM_CAPSULE = b"arrow_array_stream"
# By the numbers of lakesift_error_kind.
_ERRORS: dict[int, type[Exception]] = {
    1: lakesift.InvalidArgument,
    2: lakesift.NotFound,
    3: lakesift.Corrupt,
    4: lakesift.Unsupported,
    5: lakesift.Conflict,
    6: lakesift.IoError,
    8: MemoryError,
}


def _function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *arguments)((f"lakesift_sql_{name}", _LIBRARY))


def _python_function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_OPTIONS = (POINTER(c_char_p), c_size_t)
connect = _function(
    "connect_with_catalog", c_int32, c_char_p, *_OPTIONS, *_OPTIONS, POINTER(c_void_p)
)
close = _function("close", None, c_void_p)
register = _function("register", c_int32, c_void_p, c_char_p, c_void_p)
start = _function("start", c_int32, c_void_p, c_char_p, POINTER(c_void_p))
start_with_params = _function(
    "start_with_params", c_int32, c_void_p, c_char_p, c_void_p, POINTER(c_void_p)
)
advance = _function("advance", c_int32, c_void_p, c_void_p, POINTER(c_bool))
finish = _function("finish", None, c_void_p)
_error = _function("error", c_char_p)
_new_capsule = _python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_capsule_pointer = _python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)


def check(status: int) -> None:
    if status != 0:
        raise _ERRORS.get(status, lakesift.Error)(_error().decode())


def stream_in(capsule: object) -> int:
    return int(_capsule_pointer(capsule, _STREAM_CAPSULE))


class Stream(ctypes.Structure):
    """An ArrowArrayStream, for pyarrow to move out."""

    _fields_ = [("members", c_void_p * 5)]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _new_capsule(ctypes.addressof(self), _STREAM_CAPSULE, None)
