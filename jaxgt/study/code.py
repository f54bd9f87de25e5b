"""What a user's function says and reads, in a form that is the same in every version of Python."""

import ast
import dis
import functools
import inspect
import itertools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from jaxgt.io.settings import as_json, fingerprint

_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"


class Names(NamedTuple):
    read: list[tuple[str, ...]]  # each global or captured name, and the attributes that follow it
    imported: list[str]  # packages


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    read, written, imported = set(), set(), set()
    for each in _nested(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
                chain = itertools.takewhile(lambda s: s.opname in _ATTRIBUTES, steps[index + 1 :])
                read.add((step.argval, *(attribute.argval for attribute in chain)))
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
                written.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                imported.add(step.argval.partition(".")[0])
    # What a function assigns is its own bookkeeping, such as a count of its calls.
    return Names(sorted(c for c in read if c[0] not in {*written, "__class__"}), sorted(imported))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)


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
    return nodes, list(_nested(compiled))


def _syntax(node: Any) -> Any:
    """Leaves out docstrings and annotations, and the empty fields that each new Python adds."""
    if isinstance(node, list):
        said = (
            n for n in node if not (isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
        )
        return [_syntax(each) for each in said]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {
        n: v
        for n, v in ast.iter_fields(node)
        if v not in (None, []) and n not in ("annotation", "returns")
    }
    return [type(node).__name__, {name: _syntax(value) for name, value in fields.items()}]
