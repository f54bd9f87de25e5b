"""A hash of a user's own objects, which differs whenever a run of them might.

What is `stored` counts by its stored name, and a library's code by its own. A user's class or
function counts by its syntax and by all that it reads. docs/studies.md has the rules.
"""

import argparse
import copyreg
import dataclasses
import enum
import functools
import inspect
import io
import json
import os
import pathlib
import re
import sys
import threading
import types
import weakref
from dataclasses import MISSING
from typing import Any

import jax
import numpy as np

from jaxgt.io.names import STORED, stored_fields, to_named
from jaxgt.io.settings import array_as_json, fingerprint
from jaxgt.study import code, packages

_HOLD_NO_SETTING = {"_thread", "threading", "logging", "tqdm"}
_COMPILING_WRAPPERS = "PjitFunction", "_lru_cache_wrapper"
_NAMEDTUPLE_METHODS = "_make", "_replace", "_asdict"
_NOT_PLUMBING = re.compile(r"jaxgt\.(?!_xla|io|checks|params)")
_IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is written in C


class Identity:
    """Walks a job and the structure of its params.

    Attributes:
        digest: the hash, or "" if the setting's JSON says all that there is to say.
        users: the names of the user's classes and functions that were met.
        unknown: the types of objects that it holds and that could not be looked into.
        unknown_globals: in words, such things that its code reaches only through a global.
        unrecorded: those of settings that format version 1 could not tell apart.
    """

    def __init__(self, value: Any, tokens: dict[int, int]) -> None:
        """`tokens` numbers the unknown objects of one study, to tell them apart within it."""
        self.users: list[str] = []
        self.unknown: list[str] = []
        self.unknown_globals: list[str] = []
        self.unrecorded: list[str] = []
        self._tokens, self._is_plain = tokens, True
        self._within: list[str] = []  # each "class", "global" and "jaxgt_identity" on the way here
        self._seen: dict[int, tuple[int, Any]] = {}
        self._followed: set[str] = set()  # modules of jaxgt whose classes are not stored
        walked = self._walk(value)
        self.digest = "" if self._is_plain else fingerprint(walked)

    def _walk(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind in (float, complex, bytes):
            return [kind.__name__, fingerprint(repr(value))]
        if isinstance(value, np.generic | jax.Array) or kind is np.ndarray:
            array = np.asarray(to_named(value)[""])
            content = self._walk(array.tolist()) if array.dtype == object else array_as_json(array)
            return [str(value.dtype), content]
        if kind is tuple:
            return ["tuple", *map(self._walk, value)]
        if id(value) in self._seen:
            return {"again": self._seen[id(value)][0]}
        self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not used again
        if kind is list:
            return ["list", *map(self._walk, value)]
        if kind in (dict, types.MappingProxyType):
            copied = functools.WRAPPER_ASSIGNMENTS if "__wrapped__" in value else ()
            return ["dict", *(self._walk(item) for item in value.items() if item[0] not in copied)]
        if kind in STORED:
            fields = stored_fields(value) if dataclasses.is_dataclass(value) else {}
            items = tuple(value) if isinstance(value, tuple) else ()
            return [STORED[kind].name, self._named(fields), self._walk(items)]
        self._is_plain = False
        if isinstance(value, set | frozenset):
            return [self._walk(kind), sorted(map(self._member, value), key=json.dumps)]
        if inspect.ismodule(value):
            return self._module(value)
        if inspect.isclass(value):
            return self._class(value)
        if inspect.isfunction(value):
            return self._function(value)
        return self._instance(value)

    def _named(self, values: dict[str, Any], within: str = "") -> dict[str, Any]:
        self._within.append(within)
        walked = {name: self._walk(values[name]) for name in sorted(values)}
        self._within.pop()
        return walked

    def _member(self, item: Any) -> Any:
        """Walks one of a set's items, in a way that does not depend on their order."""
        seen = dict(self._seen)
        walked, self._seen = self._walk(item), seen
        return walked

    def _package(self, module: str) -> str | None:
        return None if module in self._followed else packages.library(module.partition(".")[0])

    def _module(self, module: types.ModuleType) -> Any:
        if package := self._package(module.__name__):
            return [package, module.__name__]
        return self._named({n: v for n, v in vars(module).items() if not n.startswith("__")})

    def _class(self, kind: type) -> Any:
        if kind in STORED:
            return STORED[kind].name
        if kind.__module__.startswith("jaxgt."):  # newer than the release, so it may yet change
            self._followed.add(kind.__module__)
        # A class that is made by a call, such as `make_dataclass`, claims the callee's module.
        is_there = hasattr(sys.modules.get(kind.__module__), kind.__qualname__.partition(".")[0])
        package = self._package(kind.__module__)
        if package and (is_there or kind.__flags__ & _IMMUTABLE_TYPE):
            return [package, kind.__module__, kind.__qualname__]
        self.users.append(kind.__name__)
        members = {n: m for n, m in vars(kind).items() if self._is_written(kind, n, m)}
        for position, field in enumerate(getattr(kind, "__dataclass_fields__", {}).values()):
            defaults = (d for d in (field.default, field.default_factory) if d is not MISSING)
            members[f"field {position}"] = field.name, *defaults
            if field.metadata:
                members[f"metadata {position}"] = field.metadata
        if not self._package(type(kind).__module__):
            members["__class__"] = type(kind)
        return [kind.__name__, self._named(members, "class"), self._walk(kind.__bases__)]

    def _is_written(self, kind: type, name: str, member: Any) -> bool:
        """Returns whether a class's member is the user's, and not one that Python generates."""
        if type(member).__name__ in ("_tuplegetter", "member_descriptor", "_abc_data"):
            return False
        is_special = name.startswith("_" if issubclass(kind, enum.Enum) else "__")
        if name == "__call__" or not (is_special or name in _NAMEDTUPLE_METHODS):
            return True
        function = inspect.unwrap(getattr(member, "__func__", member))
        if not inspect.isfunction(function):
            return not name.endswith("_")
        module = str(function.__globals__.get("__name__"))
        generated = function.__code__.co_qualname.startswith("__create_fn__")
        unused = name.startswith(("__annotate", "__repr", "__str"))
        return not (
            generated or unused or module.startswith("namedtuple_") or self._package(module)
        )

    def _function(self, function: Any) -> Any:
        if function not in STORED and (public := self._library_name(function)):
            return public
        body, module = function.__code__, str(function.__globals__.get("__name__"))
        cells = zip(body.co_freevars, function.__closure__ or (), strict=True)
        captured = {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
        defaults = self._walk((function.__defaults__, function.__kwdefaults__))
        if function in STORED:
            return [STORED[function].name, self._walk(tuple(captured.values())), defaults]
        if package := self._package(module):
            place = "" if package == "jaxgt" else module  # ours may move
            own = code.hash_of(body) if body.co_name == "<lambda>" else body.co_qualname
            return [package, place, own, self._named(captured), defaults]

        self.users.append(function.__qualname__)
        chains, imported = code.names_in(body)
        if "jaxgt_identity" not in self._within:
            self.unknown_globals += code.untraceable(function.__globals__ | captured, chains)
        sources = [self._imported(function, *statement) for statement in imported]
        held = self._read(captured, chains)
        for name, value in held.items():
            if "class" in self._within and not (callable(value) or inspect.ismodule(value)):
                first = name.partition(".")[0]
                self.unrecorded.append(f"the {first!r} that {function.__qualname__} captures")
        outer = self._read(function.__globals__, [c for c in chains if c[0] not in captured])
        if module in self._followed:  # and so are the helpers that it has elsewhere in jaxgt
            homes = {each.__module__ for each in outer.values() if inspect.isfunction(each)}
            self._followed |= set(filter(_NOT_PLUMBING.match, homes))
        values = self._named(held), self._named(outer, "global"), self._walk(vars(function))
        return [code.hash_of(body), *values, defaults, sources]

    def _imported(self, function: Any, level: int, names: tuple[str, ...], module: str) -> Any:
        """Returns what an import within a function gives. Only the user's modules are imported."""
        if not level and (package := self._package(module)):
            return package
        try:
            found = __import__(module, function.__globals__, None, names or ["__name__"], level)
        except ImportError:
            return None
        return self._named({n: getattr(found, n, None) for n in names} or {"": found}, "global")

    def _read(self, scope: dict[str, Any], chains: list[tuple[str, ...]]) -> dict[str, Any]:
        """Returns the values that chains such as `flags.rate` read, less what is only added to."""
        read = {}
        for name, *attributes in (chain for chain in chains if chain[0] in scope):
            value = scope[name]
            while attributes and self._counts_by_attribute(value) and attributes[0] in vars(value):
                name, value = f"{name}.{attributes[0]}", vars(value)[attributes.pop(0)]
            if not (isinstance(value, list | set) and attributes[:1] in (["append"], ["add"])):
                read[name] = value
        return read

    def _counts_by_attribute(self, value: Any) -> bool:
        """Returns whether it is a script's flags or a user's module, of which little is read."""
        if inspect.ismodule(value):
            return not self._package(value.__name__)
        is_record = dataclasses.is_dataclass(type(value)) and hasattr(value, "__dict__")
        return is_record or isinstance(value, argparse.Namespace | types.SimpleNamespace)

    def _library_name(self, value: Any) -> list[str] | None:
        """Returns the name by which a library offers this very function, if it does."""
        module, name = str(getattr(value, "__module__", "")), getattr(value, "__name__", None)
        package = self._package(module) if module and isinstance(name, str) else None
        if package and getattr(sys.modules.get(module), str(name), None) is value:
            return [package, "" if package == "jaxgt" else module, str(name)]
        return None

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, threading.local):
            return [self._walk(kind), self._named(vars(value))]
        if any(value is each for each in code.GLOBAL_GENERATORS):  # as SciPy's distributions hold
            return None
        is_output = isinstance(value, io.IOBase) and (value.closed or not value.readable())
        if is_output or kind.__module__.partition(".")[0] in _HOLD_NO_SETTING:
            return None
        if callable(value) and (name := self._library_name(value)):
            return name
        if kind.__name__ in _COMPILING_WRAPPERS:
            own = {n: v for n, v in vars(value).items() if n[0] != "_" and not callable(v)}
            return self._walk((value.__wrapped__, own) if own else value.__wrapped__)
        if isinstance(value, pathlib.PurePath | jax.Device):  # their classes move between versions
            return [kind.__name__, str(value)]
        if inspect.getattr_static(value, "jaxgt_identity", None) is None:
            return [self._walk(kind), self._contents(value)]
        self._within.append("jaxgt_identity")
        walked = [self._walk(kind), dataclasses.is_dataclass(kind) and self._contents(value)]
        self._within.pop()
        return [*walked, self._walk(value.jaxgt_identity)]

    def _contents(self, value: Any) -> Any:
        if inspect.ismethod(value):
            return self._walk((value.__self__, value.__func__))
        if isinstance(value, staticmethod | classmethod):
            return self._walk(value.__func__)
        if isinstance(value, property):
            return self._walk((value.fget, value.fset))
        if isinstance(value, functools.cached_property):
            return self._walk(value.func)
        if value is os.environ:
            return self._opaque(value)
        if isinstance(value, weakref.ref):
            return self._walk(value())
        if isinstance(value, enum.Enum):
            return self._walk((value.name, value.value))
        kind, own = type(value), dict(getattr(value, "__dict__", {}))
        is_opaque_to_json = kind.__module__.startswith("pandas") or "__wrapped__" in own
        if is_opaque_to_json and "class" not in self._within:
            self.unrecorded.append(f"a {kind.__name__}")
        try:  # the protocol by which objects tell `copy` what they hold
            reduce = copyreg.dispatch_table.get(kind)
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            return self._opaque(value)
        if isinstance(parts, str):
            return parts
        make, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        if not self._package(kind.__module__):
            # A user's `__getstate__` may leave a setting out.
            own |= (state or {}) if isinstance(state, dict | None) else {"__state__": state}
            state = {name: own[name] for name in sorted(own) if not _is_cache(kind, name)}
        return self._walk((make, arguments, state, list(items or ()), list(pairs or ())))

    def _opaque(self, value: Any) -> int | None:
        """Notes an object that cannot be looked into, and returns its number in this study."""
        if "jaxgt_identity" in self._within:
            return None
        if "global" in self._within:
            self.unknown_globals.append(f"a global {type(value).__name__}")
        else:
            self.unknown.append(type(value).__name__)
        return self._tokens.setdefault(id(value), len(self._tokens))


def _is_cache(kind: type, name: str) -> bool:
    """Returns whether it is a `cached_property` of a frozen dataclass, which cannot be assigned."""
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return is_frozen and isinstance(getattr(kind, name, None), functools.cached_property)
