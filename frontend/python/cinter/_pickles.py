"""The envelope of a pickle.

Version 1 has none, and is a bare call of `_rebuild`, `_read_bundle` or `Model`. So
those keep their names, their modules and their parameters.
"""

from collections.abc import Callable
from typing import Any

from ._errors import FileError

VERSION = 2
# A function that makes an object again, and its arguments, as pickle takes them.
Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


def _check(version: int) -> None:
    if version > VERSION:
        raise FileError(
            f"the pickle is of version {version}, from a newer cinter; this one reads {VERSION}"
        )


class _Version:
    """Is checked as it is unpickled, and so before any name that only a newer cinter knows."""

    def __reduce__(self) -> Recipe:
        return _check, (VERSION,)


def _follow(_: None, recipe: Recipe) -> Any:
    function, arguments = recipe
    return function(*arguments)


def enveloped(recipe: Recipe) -> Recipe:
    return _follow, (_Version(), recipe)
