"""The public interface as plain data. `interface.json` is that of fab1046."""

import argparse
import contextlib
import dataclasses
import functools
import inspect
import json
import pkgutil
import runpy
import warnings
from pathlib import Path
from unittest import mock

import jax

import jaxgt
import jaxgt.checks
import jaxgt.cli.main
import jaxgt.plots
import jaxgt.study.job
import sweeps

FILE = Path(__file__).with_name("interface.json")
_INHERITED = {*dir(Exception), *dir(tuple)}


def _parameters(function):
    """Each as "name kind" or "name kind default"."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception's is built in
        return []
    return [
        f"{p.name} {p.kind.name}" + ("" if p.default is p.empty else f" {p.default!r}")
        for p in parameters
        if not p.name.startswith("_") and p.name != "self"
    ]


def _entries(name, value):
    entry = {"fields": list(value._fields)} if hasattr(value, "_fields") else {}
    yield name, entry | ({"parameters": _parameters(value)} if callable(value) else {})
    if inspect.isclass(value):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        members = {*dir(value), *(field.name for field in fields)} - _INHERITED
        for member in sorted(members - {*entry.get("fields", ())}):
            if not member.startswith("_"):
                own = getattr(value, member, None)
                is_method = callable(own) and not inspect.isclass(own)
                yield f"{name}.{member}", {"parameters": _parameters(own)} if is_method else {}


def names():
    public = {f"jaxgt.{name}": getattr(jaxgt, name) for name in jaxgt.__all__}
    public |= {f"jaxgt.plots.{name}": getattr(jaxgt.plots, name) for name in jaxgt.plots.__all__}
    public["jaxgt.checks.JaxgtError"] = jaxgt.checks.JaxgtError
    public["jaxgt.study.job.Reducer"] = jaxgt.study.job.Reducer
    public["jaxgt.cli.main.main"] = jaxgt.cli.main.main
    return dict(entry for name, value in public.items() for entry in _entries(name, value))


def params():
    """The names and defaults behind each `params(**values)`, in the order of their fields."""
    sized = "Agent.v1 Agent.thesis Agent.paced LinearAgent StateBuilder DesignedAgent BpttAgent"
    owners = {
        name: functools.reduce(getattr, name.split("."), jaxgt)(2)
        for name in [*sized.split(), "RtrlAgent", "RtuAgent", "CcnAgent"]
    }
    for name in ("TraceConditioning", "TracePatterning", "NoisyPatterning"):
        owners[name] = getattr(jaxgt, name)()
    owners["Tidbd"] = jaxgt.LinearAgent(2, learner=jaxgt.Tidbd())
    owners["RecordedLog"] = jaxgt.RecordedLog({"level": [1.0, 2.0, 4.0]}, "level")
    return {
        name: [f"{field} {value:.6g}" for field, value in jax.device_get(own)._asdict().items()]
        for name, owner in owners.items()
        for own in [owner.params()]
    }


class _Parsing(BaseException):
    pass


def _flags(parser, prefix=""):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, own in action.choices.items():
                yield from _flags(own, f"{name} ")
            continue
        for flag in action.option_strings or [action.metavar or action.dest]:
            yield (
                prefix + flag,
                {
                    "nargs": action.nargs,
                    "repeats": isinstance(action, argparse._AppendAction),
                    "required": action.required,
                    "default": None if action.default is None else str(action.default),
                    "choices": action.choices and list(action.choices),
                },
            )


def flags(command):
    """Of `jaxgt` or of `sweeps.NAME`, which is stopped when it comes to parse them."""
    parsers = []

    def stop(parser, *_, **__):
        parsers.append(parser)
        raise _Parsing

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", stop),
        contextlib.suppress(_Parsing),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".* found in sys.modules")
        runpy.run_module(command, run_name="__main__", alter_sys=True)
    return dict(_flags(parsers[0]))


def snapshot():
    modules = [module.name for module in pkgutil.iter_modules(sweeps.__path__)]
    commands = ["jaxgt", *(f"sweeps.{name}" for name in modules if not name.startswith("_"))]
    return {"names": names(), "params": params()} | {name: flags(name) for name in commands}


def as_text(sections):
    """JSON with a line for each entry."""
    blocks = (
        f" {json.dumps(section)}: {{\n"
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(own)}" for name, own in entries.items())
        + "\n }"
        for section, entries in sections.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"
