"""Arrays in the bodies of requests and replies: a JSON object of nested lists, or an .npz file."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from .. import _core
from .._errors import InputError
from .._running import Arrays

JSON, NPZ = "application/json", "application/x-npz"


def decode(body: bytes, media_type: str, dtypes: dict[str, str]) -> dict[str, Any]:
    """Converts them for the model now, since a list converts more freely than an array."""
    try:
        given = dict(np.load(io.BytesIO(body))) if media_type == NPZ else json.loads(body or "{}")
    except (
        ValueError,
        TypeError,
        EOFError,
        RecursionError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"the body is no {media_type}: {error}") from None
    if not isinstance(given, dict):
        raise InputError("the body must be an object, from the names of inputs to their values")
    arrays = {}
    for name, value in given.items():
        if name not in dtypes:
            raise InputError(f'unknown input "{name}"; the model\'s inputs are {list(dtypes)}')
        try:
            arrays[name] = _core.convert(value, dtypes[name])
        except ValueError as error:
            raise InputError(f'input "{name}": {error}') from None
    return arrays


def encode(arrays: Arrays, media_type: str) -> bytes:
    if media_type != NPZ:
        return json.dumps({name: x.tolist() for name, x in arrays.items()}).encode()
    # `np.savez` would take some names for its own parameters.
    with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)
    return body.getvalue()
