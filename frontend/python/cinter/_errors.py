class Error(Exception):
    """The base of cinter's exceptions. The message names the cause."""


class ShapeError(Error, ValueError):
    """An operator was given shapes, dtypes or attributes that do not fit together."""


class InputError(Error, ValueError):
    """A tensor or an option does not fit the model that it was given to."""


class RefusedSizes(InputError):
    """The model cannot run on inputs of these sizes, whatever they hold."""


class FileError(Error, OSError):
    """A file is missing, unreadable or malformed."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but cinter does not implement it."""


class CancelledError(Error):
    """A run was stopped by `cancel`. The model and its streams can be used again."""
