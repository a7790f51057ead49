"""A fingerprint of the user's function, so that an edited judge does not pass for the same one.

Two runs of one function must get the same fingerprint, so whatever it may change as it runs, such
as a count of its calls, is left out. So are the files that it reads.
"""

import ast
import dis
import inspect
import re
import sysconfig
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

from judgekit.core.types import digest
from judgekit.models.faults import SECRET_NAME

_MUTATION = re.compile(r"STORE_(?:SUBSCR|ATTR)|append|extend|insert|add|update|setdefault|pop")
_MOST_CALLS = 12
_MOST_NESTING = 4


def code_digest(function: object) -> str:
    """A hash of a function's code, of the user's functions that it calls, and of their settings."""
    reached = _Reached()
    if not inspect.isroutine(function) and not isinstance(function, partial):
        function = function.__call__  # type: ignore[operator]
    reached.visit(function, 0)
    containers = [] if reached.mutates else reached.in_containers
    return digest(reached.found, containers)[:8]


class _Reached:
    """The code and the values that a function can reach."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self.in_containers: list[str] = []
        self.mutates = False
        """Whether any of the code may change a container, which is then no setting."""
        self._seen: set[int] = set()

    def visit(self, value: Any, depth: int) -> None:
        if isinstance(value, str | Number | re.Pattern):
            self.found.append(repr(value))
        elif isinstance(value, dict | list | set) or is_dataclass(value):
            self.in_containers.append(_settings_in(value))
        elif isinstance(value, tuple | frozenset):
            self.found.append(_settings_in(value))
        elif isinstance(value, partial):
            for each in (value.func, *value.args, *value.keywords.values()):
                self.visit(each, depth + 1)
        elif inspect.ismethod(value):
            self._visit_object(value.__self__, depth)
        elif inspect.isfunction(function := inspect.getattr_static(value, "__wrapped__", value)):
            self._visit_function(function, depth)

    def _visit_object(self, owner: object, depth: int) -> None:
        """Its methods and its attributes, if its class is the user's own."""
        kind = type(owner)
        if _is_a_library(getattr(inspect.getmodule(kind), "__file__", "")):
            return
        for name, member in vars(kind).items():
            if name == "__call__" or not name.startswith("__"):
                self.visit(member, depth + 1)
        attributes = getattr(owner, "__dict__", {}).items()
        settings = {name: value for name, value in attributes if not SECRET_NAME.fullmatch(name)}
        self.in_containers.append(_settings_in(settings))

    def _visit_function(self, function: FunctionType, depth: int) -> None:
        code = function.__code__
        is_foreign = depth > 0 and _is_a_library(code.co_filename)
        if is_foreign or id(function) in self._seen or depth > _MOST_CALLS:
            return
        self._seen.add(id(function))
        steps = list(_steps(code))
        self.found.append(_text_of(function, steps))
        names = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        self.mutates |= any(map(_MUTATION.fullmatch, [*names, *(step.opname for step in steps)]))
        assigned = {s.argval for s in steps if s.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        used = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        outer = {name: function.__globals__.get(name) for name in sorted(used)}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                outer[name] = cell.cell_contents
        values = []
        for name, value in outer.items():
            if name not in assigned and not SECRET_NAME.fullmatch(name):  # A new key is no edit.
                values.append(value)
        for module in filter(inspect.ismodule, values.copy()):
            if not _is_a_library(getattr(module, "__file__", None)):
                values += [value for name, value in sorted(vars(module).items()) if name in names]
        for value in (*values, function.__defaults__, *(function.__kwdefaults__ or {}).values()):
            self.visit(value, depth + 1)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside it."""
    for step in dis.get_instructions(code):
        if inspect.iscode(step.argval):
            yield from _steps(step.argval)
        else:
            yield step


def _text_of(function: FunctionType, steps: list[dis.Instruction]) -> str:
    """Its body without comments or a docstring. Bytecode would differ between Pythons."""
    if function.__name__ != "<lambda>":  # A lambda's source is the whole line that it stands in.
        with suppress(OSError, SyntaxError):
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
            body = definition.body[1:] if ast.get_docstring(definition) else definition.body
            return "\n".join(map(ast.unparse, body))
    return str([(step.opname, _settings_in(step.argval)) for step in steps])


def _settings_in(value: Any, depth: int = 0) -> str:
    """The plain values in a container, as text that is the same in every process."""
    if is_dataclass(value):
        value = getattr(value, "__dict__", {})
    if isinstance(value, str | Number | re.Pattern | None):
        return repr(value)
    if depth > _MOST_NESTING or not isinstance(value, dict | list | tuple | set | frozenset):
        return ""
    items = value.items() if isinstance(value, dict) else value
    texts = [_settings_in(item, depth + 1) for item in items]
    return digest(texts if isinstance(value, list | tuple) else sorted(texts))


def _is_a_library(file: str | None) -> bool:
    if file is None or file.startswith("<frozen"):
        return True
    return "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
