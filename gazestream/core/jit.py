"""The ways in which functions are compiled. Kernels cache their machine code on disk.

numba checks only a kernel's own file for changes, so keep a kernel and the kernels it calls in one file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """For microseconds of work on the live path. Keeps the GIL: getting it back costs more than the work."""
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def batch_kernel(function: F) -> F:
    """For long work on files and training data. Releases the GIL, so threads can share it."""
    return cast(F, numba.njit(cache=True, error_model="numpy", nogil=True)(function))


def inlined(function: F) -> F:
    """For a kernel's innermost step, where counting references to its arrays costs more than its work."""
    return cast(F, numba.njit(error_model="numpy", inline="always")(function))
