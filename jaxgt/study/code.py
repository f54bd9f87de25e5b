"""What a user's function says and reads, in a form that is the same in every version of Python."""

import ast
import builtins
import dis
import functools
import inspect
import itertools
import linecache
import os
import random
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, cast

import numpy as np

from jaxgt.io.settings import as_json, fingerprint, nested_code

_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
GLOBAL_GENERATORS = [cast(Any, draw).__self__ for draw in (np.random.rand, random.random)]


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[list[tuple[str, ...]], list[tuple[Any, ...]]]:
    """Returns the outer names that a function reads, and what it imports.

    Each name comes with the attributes that follow it. An import is (level, names, module).
    """
    read, imported = set(), set()
    for each in nested_code(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            is_captured = step.opname == "LOAD_DEREF" and step.argval in code.co_freevars
            is_outer = is_captured or step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if is_outer and not _is_count(*steps[index : index + 4]):
                chain = itertools.takewhile(lambda s: s.opname in _ATTRIBUTES, steps[index + 1 :])
                read.add((step.argval, *(attribute.argval for attribute in chain)))
            elif step.opname == "IMPORT_NAME":
                imported.add((steps[index - 2].argval, steps[index - 1].argval or (), step.argval))
    return sorted(read - {("__class__",), ("__name__",)}), sorted(imported)


def _is_count(*steps: dis.Instruction) -> bool:
    """Returns whether the steps are `name += …`, as when a function counts its own calls."""
    return len(steps) == 4 and (steps[2].argrepr, steps[3].argval) == ("+=", steps[0].argval)


def untraceable(scope: dict[str, Any], chains: list[tuple[str, ...]]) -> Iterator[str]:
    """Yields the chains that read the process's own state, or look something up by its name."""
    sources = globals, eval, exec, sys.modules, sys.argv, os.environ, os.getenv, *GLOBAL_GENERATORS
    for chain in chains:
        value = scope.get(chain[0], getattr(builtins, chain[0], None))
        for attribute in chain[1:]:
            value = vars(value).get(attribute) if inspect.ismodule(value) else value
        owner = getattr(value, "__self__", value) if inspect.isroutine(value) else value
        if "__subclasses__" in chain or any(each is value or each is owner for each in sources):
            yield ".".join(chain)


def hash_of(code: CodeType) -> str:
    """Returns a hash of the function's syntax tree, or of its bytecode if that is all there is.

    The source counts only if it compiles to this very code, since it may have been edited since.
    """
    return _hash_of(code, "".join(linecache.getlines(code.co_filename)))


@functools.lru_cache(maxsize=4096)
def _hash_of(code: CodeType, source: str) -> str:
    place = code.co_firstlineno, code.co_name
    nodes, compiled = _definitions(source)
    same_line = [each for each in compiled if (each.co_firstlineno, each.co_name) == place]
    if code not in same_line or place not in nodes:
        return fingerprint(as_json(code))
    return fingerprint([same_line.index(code), [_syntax([n.args, n.body]) for n in nodes[place]]])


@functools.lru_cache(maxsize=64)
def _definitions(source: str) -> tuple[dict[tuple[int, str], list[Any]], list[CodeType]]:
    """Returns a file's functions as nodes, by their first line and name, and as code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compiled = compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}, []
    nodes: dict[tuple[int, str], list[Any]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            nodes.setdefault((line, getattr(node, "name", "<lambda>")), []).append(node)
    return nodes, list(nested_code(compiled))


def _syntax(node: Any) -> Any:
    """Leaves out docstrings and annotations, and the empty fields that each new Python adds."""
    if isinstance(node, list):
        return [_syntax(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = ((n, v) for n, v in ast.iter_fields(node) if n not in ("annotation", "returns"))
    return [type(node).__name__, {n: _syntax(v) for n, v in fields if v not in (None, [])}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
