"""A model's files as one value, so that a pickle works where the paths do not."""

import os
from dataclasses import dataclass
from pathlib import Path

from ._errors import FileError


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Bundle:
    """All paths are relative to one folder."""

    model: str
    params: str | None
    contents: dict[str, bytes]

    def unpack(self, folder: str) -> tuple[Path, Path | None]:
        for name, data in self.contents.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        return Path(folder, self.model), Path(folder, self.params) if self.params else None


class ModelFiles:
    """Remembers the files of a loaded model, and reads them again only for a pickle."""

    def __init__(self, model: str, params: str | None, files: list[str]) -> None:
        self._model = os.path.abspath(model)
        self._params = params and os.path.abspath(params)
        self._stamps = {os.path.abspath(file): _stamp(file) for file in files}

    def bundle(self) -> Bundle:
        paths = [self._model, self._params or self._model, *self._stamps]
        root = os.path.commonpath([os.path.dirname(path) for path in paths])
        contents = {}
        for path, stamp in self._stamps.items():
            if not os.path.exists(path) or _stamp(path) != stamp:
                raise FileError(f"cannot pickle the model: {path} has changed since it was read")
            contents[os.path.relpath(path, root)] = Path(path).read_bytes()
        params = self._params and os.path.relpath(self._params, root)
        return Bundle(os.path.relpath(self._model, root), params, contents)
