"""Writes NetBuilder's Python methods from its C++ header, so that the two cannot drift apart.

usage: generate_operators.py net_builder.h operators.inc _operators.py
"""

import re
import sys
from pathlib import Path

PREAMBLE = '''"""Generated from cinter/net_builder.h by generate_operators.py."""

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
EMPTY = {"Value": "None", "Activation": '"identity"', "GruOptions": "GruOptions()"}
WORDS = {"true": "True", "false": "False", "std::nullopt": "None"}

METHOD = re.compile(r"((?:^  ///.*\n)*)^  (Values?) (\w+)\(([^()]*)\)", re.MULTILINE)
PARAMETER = re.compile(r"(?:const )?(.+?)&? (\w+)(?: = (\{.*?\}|[^,]+))?(?:, |$)")


def python_default(cpp_type: str, text: str) -> str:
    if text == "{}":
        return EMPTY.get(cpp_type, "()")
    if text.startswith("{"):
        return f"({text[1:-1]},)"
    if text.startswith("DType::"):
        return f'"{text.removeprefix("DType::")}"'
    return WORDS.get(text, text)


def python_method(comment: str, result: str, name: str, parameters: str) -> str:
    declared, passed = ["self"], [f'"{name}"']
    text = " ".join(parameters.split())
    # The comma in a template's arguments must not end a parameter.
    for cpp_type, parameter, default in PARAMETER.findall(re.sub(r"(<\w+), ", r"\1,", text)):
        annotation, kind = TYPES[cpp_type.replace(",", ", ")]
        if default and cpp_type == "Value":
            annotation += " | None"
        default = f" = {python_default(cpp_type, default)}" if default else ""
        declared.append(f"{parameter}: {annotation}{default}")
        passed.append(f'("{"seed" if parameter == "seed" else kind}", {parameter})')
    returned = "Value" if result == "Value" else "list[Value]"
    doc = " ".join(line.removeprefix("  /// ") for line in comment.splitlines())
    lines = [
        f"    def {name}({', '.join(declared)}) -> {returned}:",
        *([f"        {doc!r}"] if doc else []),
        f'        return cast("{returned}", self._call({", ".join(passed)}))',
    ]
    return "\n".join(lines)


def main(header: str, table: str, module: str) -> None:
    methods = METHOD.findall(Path(header).read_text())
    Path(table).write_text("".join(f"CINTER_OPERATOR({name})\n" for _, _, name, _ in methods))
    Path(module).write_text("\n\n".join([PREAMBLE, *(python_method(*m) for m in methods)]) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
