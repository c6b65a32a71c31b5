"""Writes both halves of the Python binding from the list of NetBuilder's methods.

usage: generate_operators.py net_builder_methods.inc operators.inc _operators.py
"""

import sys
from pathlib import Path

from cxxheaderparser.simple import parse_file
from cxxheaderparser.types import Function, Parameter, Reference

PREAMBLE = '''"""Generated from cinter/net_builder_methods.inc by generate_operators.py."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from numpy.typing import ArrayLike, DTypeLike

from ._recording import Activation, GruOptions, Recorder, Value


class Operators(Recorder):'''

# For each C++ type: its annotation, and the kind that `Recorder` converts it by.
TYPES = {
    "Value": ("Value", "value"),
    "Values": ("Sequence[Value]", "values"),
    "Tensor": ("ArrayLike", "tensor"),
    "Shape": ("Sequence[int | str]", "shape"),
    "DType": ("DTypeLike", "dtype"),
    "std::optional<DType>": ("DTypeLike | None", "dtype"),
    "Scalar": ("float", "scalar"),
    "std::variant<Scalar, std::string>": ("float | str", "scalar"),
    "Activation": ("Activation | str", "activation"),
    "GruOptions": ("GruOptions", "gru_options"),
    "Ints": ("Sequence[int]", "plain"),
    "std::string": ("str", "plain"),
    "double": ("float", "plain"),
    "int": ("int", "plain"),
    "int64_t": ("int", "plain"),
    "bool": ("bool", "plain"),
}
RESULTS = {"Value": "Value", "Values": "list[Value]"}
EMPTY = {"Value": "None", "Activation": '"identity"', "GruOptions": "GruOptions()"}
WORDS = {"true": "True", "false": "False", "std::nullopt": "None"}


def python_default(cpp_type: str, text: str) -> str:
    if text == "{}":
        return EMPTY.get(cpp_type, "()")
    if text.startswith("{"):
        return f"({text[1:-1]},)"
    if text.startswith("DType::"):
        return f'"{text.removeprefix("DType::")}"'
    return WORDS.get(text, text)


def python_parameter(parameter: Parameter) -> tuple[str, str]:
    """How it is declared, and how it is passed on."""
    name, given = parameter.name, parameter.type
    cpp_type = (given.ref_to if isinstance(given, Reference) else given).format()
    cpp_type = cpp_type.removeprefix("const ")
    declared, kind = TYPES[cpp_type]
    if parameter.default:
        default = python_default(cpp_type, parameter.default.format())
        declared += f"{' | None' if cpp_type == 'Value' else ''} = {default}"
    return f"{name}: {declared}", f'("{"seed" if name == "seed" else kind}", {name})'


def python_method(method: Function) -> str:
    name = method.name.format()
    declared, passed = zip(
        ("self", f'"{name}"'), *map(python_parameter, method.parameters), strict=True
    )
    returned = RESULTS[method.return_type.format() if method.return_type else ""]
    doc = " ".join(line.removeprefix("/// ") for line in (method.doxygen or "").splitlines())
    lines = [
        f"    def {name}({', '.join(declared)}) -> {returned}:",
        *([f"        {doc!r}"] if doc else []),
        f'        return cast("{returned}", self._call({", ".join(passed)}))',
    ]
    return "\n".join(lines)


def table_row(method: Function) -> str:
    """With the types, which tell it from the forms of CINN that have its name."""
    types = [method.return_type, *(parameter.type for parameter in method.parameters)]
    words = [method.name.format(), *(each.format() for each in types if each)]
    return f"CINTER_OPERATOR({', '.join(words)})\n"


def main(declarations: str, table: str, module: str) -> None:
    methods = parse_file(declarations).namespace.functions
    Path(table).write_text("".join(map(table_row, methods)))
    Path(module).write_text("\n\n".join([PREAMBLE, *map(python_method, methods)]) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
