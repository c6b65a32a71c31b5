"""ONNX Runtime's exceptions. As there, they share no base of their own."""

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "NoModel",
    "NoSuchFile",
    "NotImplemented",
    "RuntimeException",
]


class Fail(Exception):
    """An operator refused the sizes that it got, or the run was terminated."""


class InvalidArgument(Exception):
    """A name, a dtype, a shape or a value does not fit the model."""


class NoSuchFile(Exception):
    """The model's file is missing."""


class InvalidProtobuf(Exception):
    """The model's file is unreadable or malformed."""


class InvalidGraph(Exception):
    """The model has an operator or an attribute that cinter does not know."""


class NotImplemented(Exception):
    """The model or the options need something else that cinter lacks."""


class RuntimeException(Exception):
    """Anything else that stops a run, such as a lack of memory."""


# Never raised here, but programs name them in `except` clauses.
class NoModel(Exception): ...


class EngineError(Exception): ...


class ModelLoaded(Exception): ...


class EPFail(Exception): ...
