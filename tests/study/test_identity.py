"""Two settings share a run only if nothing that decides it differs."""

import argparse
import collections
import dataclasses
import enum
import fractions
import functools
import importlib.util
import logging
import os
import random
import re
import runpy
import sys
import threading
import types
import weakref
from pathlib import Path
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import jax.scipy.stats
import numpy as np
import optax
import pandas as pd
import pytest
import scipy.special
import scipy.stats

import jaxgt
from jaxgt.study.checkpoints import Checkpoints
from tests.study.toys import Ramp, small_study

pytestmark = pytest.mark.usefixtures("_quick_compiles")


@dataclasses.dataclass(frozen=True, eq=False)
class Holder(jaxgt.Job):
    held: object

    def init(self, params, key):
        return ()

    def step(self, params, state):
        return state, {"value": jnp.float32(self.held.value)}


def study_of(*jobs, params=0.0):
    return jaxgt.Study(
        lambda n: jaxgt.Setting(jobs[n], params, 2), {"n": range(len(jobs))}, seeds=1
    )


def key_of(job, params=0.0):
    return study_of(job, params=params)._lanes[0].key


class Wrapper:
    def __init__(self, factor):
        functools.update_wrapper(self, jnp.sin)
        self.factor = factor

    def __call__(self, x):
        return self.factor * self.__wrapped__(x)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


@dataclasses.dataclass
class Derived:
    source: dataclasses.InitVar[int]

    def __post_init__(self, source):
        self.value = source


class Layer(eqx.Module):
    weight: jax.Array

    def __call__(self, x):
        return self.weight * x


@dataclasses.dataclass(frozen=True, slots=True)
class SlottedJob(Holder):
    rate: int


class Table(np.ndarray):
    pass


def reassigning(n):
    def scaled(x):
        nonlocal n
        n = jnp.asarray(n)
        return n * x

    return scaled


def with_attribute(n):
    def scaled(x):
        return scaled.factor * x

    scaled.factor = n
    return scaled


def with_factory(n):
    return dataclasses.make_dataclass(
        "A", [("x", int, dataclasses.field(default_factory=lambda: n))]
    )


def of_one_name(n):
    class Constant:
        def value(self):
            return n

    return Constant()


def wrapping(n):
    return functools.wraps(jnp.sin)(lambda x: n * jnp.sin(x))


def reading_a_global(n):
    return eval("lambda x: [factor * x for _ in 'a']", {"factor": n})


def reading_a_module(n):
    module = types.ModuleType("settings_of_mine")
    module.factor = n
    return lambda x: module.factor * x


def cached(n):
    value = type("Lazy", (), {"value": functools.cached_property(lambda self: 0)})()
    value.value = n
    return value


def given_a_rate(holder, n):
    holder.rate = n
    return holder


MAKERS = {
    "thread's own": lambda n: given_a_rate(threading.local(), n),
    "jit attribute": lambda n: given_a_rate(jax.jit(lambda: 0), n),
    "cache attribute": lambda n: given_a_rate(functools.cache(lambda: 0), n),
    "setter": lambda n: type("A", (), {"value": property(None, lambda self, value: n)})(),
    "metaclass attribute": lambda n: type("Meta", (type,), {"rate": n})("A", (), {}),
    "field metadata": lambda n: dataclasses.make_dataclass(
        "A", [("x", int, dataclasses.field(metadata={"rate": n}))]
    ),
    "distribution": scipy.stats.norm,
    "series": lambda n: pd.Series([float(n)]),
    "series index": lambda n: pd.Series([1.0], index=[n]),
    "frame": lambda n: pd.DataFrame({"a": [0.5, n], "b": ["x", "y"]}),
    "frame text": lambda n: pd.DataFrame({"b": ["x", str(n)]}),
    "namedtuple type": lambda n: collections.namedtuple("AB"[n], "x")(1),
    "namedtuple method": lambda n: type("A", (NamedTuple("A", []),), {"f": lambda self: n})(),
    "class closure": of_one_name,
    "class attribute": lambda n: type("Constant", (), {"value": n})(),
    "inherited": lambda n: type("Child", (type(of_one_name(n)),), {})(),
    "property": lambda n: type("Constant", (), {"value": property(lambda self: n)})(),
    "class itself": lambda n: type(of_one_name(n)),
    "wrapper object": Wrapper,
    "wrapper function": wrapping,
    "wrapped partial": lambda n: functools.update_wrapper(functools.partial(max, n), max),
    "jit": lambda n: jax.jit(lambda x: n * x),
    "vmap": lambda n: jax.vmap(jnp.sum, in_axes=n),
    "cache": lambda n: functools.cache(lambda: n),
    "body": lambda n: [lambda run: run.state, lambda run: run.params][n],
    "default": lambda n: lambda x=n: x,
    "global": reading_a_global,
    "module": reading_a_module,
    "method": lambda n: of_one_name(n).value,
    "library function": lambda n: [jax.scipy.stats.norm.pdf, jax.scipy.stats.cauchy.pdf][n],
    "activation": lambda n: [jax.nn.relu, jnp.tanh][n],
    "optimiser": lambda n: optax.adam(0.1, b1=n / 2),
    "network": lambda n: Layer(jnp.full(2, n)),
    "array": lambda n: np.arange(3) + n,
    "dtype": lambda n: [np.float32, np.float64][n](0.1),
    "mask": lambda n: np.ma.array([1, 2], mask=[n, 0]),
    "random key": jax.random.key,
    "generator": np.random.default_rng,
    "fraction": lambda n: fractions.Fraction(n, 3),
    "enum": lambda n: enum.IntEnum("Level", ["low", "high"], start=n)(1),
    "cached property": cached,
    "slotted default": lambda n: dataclasses.make_dataclass("A", [("a", int, n)], slots=True),
    "slots": Slotted,
    "derived": Derived,
    "keys": lambda n: {[1, "1"][n]: 0},
    "order": lambda n: dict([("a", 1), ("b", 2)][:: 2 * n - 1]),
    "sequence": lambda n: [tuple, list][n]([1, 2]),
    "slotted job": lambda n: SlottedJob(None, n),
    "array subclass": lambda n: np.full(2, n).view(Table),
    "private function": lambda n: type(
        "A", (), {"_f": staticmethod([jax.nn.softmax, np.sum][n])}
    )(),
    "private number": lambda n: type("A", (), {"_lambda_": n})(),
    "reassigned": reassigning,
    "function attribute": with_attribute,
    "default factory": with_factory,
    "field order": lambda n: dataclasses.make_dataclass("A", ["xy", "yx"][n]),
    "made by a metaclass": lambda n: types.new_class(
        "A", (Holder,), exec_body=lambda own: own.update(x=n)
    ),
    "pattern": lambda n: re.compile("ab"[n]),
    "ufunc": lambda n: [scipy.special.expit, scipy.special.erf][n],
    "device": lambda n: jax.devices("cpu")[n],
    "weak reference": lambda n: weakref.ref([Slotted, Table][n]),
    "path": lambda n: Path(str(n)),
    "set": lambda n: {"a", "b", n},
}


@pytest.mark.parametrize("name", MAKERS)
def test_settings_that_differ_get_other_keys_and_equal_ones_the_same(name):
    first, again, other = (study_of(Holder(MAKERS[name](n)))._lanes[0] for n in (0, 0, 1))
    assert first.key == again.key != other.key
    assert not first.identity.unknown + first.identity.unknown_globals


def test_the_type_of_params_and_x64_count():
    first, second = (collections.namedtuple(name, "x")(1.0) for name in "AB")
    assert key_of(Holder(0), first) != key_of(Holder(0), second)
    usual = small_study()._lanes[0].key
    with jax.enable_x64():
        assert small_study()._lanes[0].key != usual


def test_bookkeeping_and_unread_flags_do_not_count():
    def make(shard):
        calls, log = [0] * shard, logging.getLogger(str(shard))
        flags = argparse.Namespace(shard=shard, scale=2)

        def read(x):
            nonlocal shard
            shard += 1
            calls.append(x)
            log.debug("read")
            return flags.scale * x

        return Holder((read, threading.Lock()))

    assert key_of(make(1)) == key_of(make(2))
    shadowing = (eval("lambda state: lambda: state", {"state": n}) for n in range(2))
    assert len({key_of(Holder(each)) for each in shadowing}) == 1


def test_a_relative_import_inside_a_function_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for n in range(2):
        (package := tmp_path / f"mine{n}").mkdir()
        (package / "__init__.py").write_text("def read():\n    from .values import RATE")
        (package / "values.py").write_text(f"RATE = {n}")
        importlib.invalidate_caches()
        keys.add(key_of(Holder(importlib.import_module(package.name).read)))
    assert len(keys) == 2


SCRIPT = """
import dataclasses, enum, functools, pathlib, typing, jax.numpy as jnp, jaxgt
SCALE = 1.0
class Mode(enum.Enum):
    plain = 1
class Options(typing.NamedTuple):
    mode: Mode = Mode.plain
    names: frozenset = frozenset("abcdef")
    log: object = functools.update_wrapper(functools.partial(print, pathlib.Path("log")), print)
def helper(x):
    return x * SCALE
@dataclasses.dataclass(frozen=True)
class Mine(jaxgt.Job):
    options: Options = Options()
    def init(self, params, key):
        return ()
    def step(self, params, state):
        return state, {f"value{k}": helper(jnp.ones(())) + 0 for k in range(1)}
study = jaxgt.Study(lambda: jaxgt.Setting(Mine(), 0.0, 2), seeds=1)
"""


def imported(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.study


def test_an_edit_is_another_run_but_a_comment_is_not(tmp_path, capsys):
    edits = [
        ("", "", 1, False),
        ("+ 0", "+ 1", 2, False),
        ("x * SCALE", "x * SCALE * 3", 3, False),
        ("SCALE = 1.0", "SCALE = 4.0", 4, False),
        ("helper(x):", 'helper(x: float):  # a comment\n\n    """And a docstring."""', 1, True),
    ]
    for n, (old, new, value, found) in enumerate(edits):
        study = imported(tmp_path / f"script{n}.py", SCRIPT.replace(old, new))
        assert study.run(tmp_path / "runs")["value0"] == value
        assert ("1 of 1 runs finished" in capsys.readouterr().err) == found


def test_what_a_function_imports_counts_through_other_modules(tmp_path, monkeypatch):
    def read():
        import near

        return near.far.RATE

    (tmp_path / "near.py").write_text("import far")
    (tmp_path / "far.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    first = key_of(Holder(read))
    assert key_of(Holder(read)) == first
    sys.modules["far"].RATE = 2
    assert key_of(Holder(read)) != first


def test_a_new_class_in_the_package_counts_with_its_helpers():
    def make(n):
        helpers = {"__name__": "jaxgt.features.helpers"}
        exec(f"def helper(): return {n}", helpers)
        scope = {"__name__": "jaxgt.features.new", "helper": helpers["helper"]}
        exec("class New:\n  def step(self): return helper()", scope)
        return Holder(scope["New"]())

    assert key_of(make(1)) != key_of(make(2))


def test_a_declared_identity_stands_for_an_objects_attributes():
    def make(identity, loaded_at):
        return Holder(types.SimpleNamespace(jaxgt_identity=identity, loaded_at=loaded_at))

    assert key_of(make("a", 1)) == key_of(make("a", 2)) != key_of(make("b", 1))


def test_a_file_that_was_edited_after_its_import_is_not_believed(tmp_path):
    edited = SCRIPT.replace("+ 0", "+ 1")
    running = imported(tmp_path / "first.py", SCRIPT)
    (tmp_path / "first.py").write_text(edited)
    assert running._lanes[0].key != imported(tmp_path / "second.py", edited)._lanes[0].key


def test_a_key_is_the_same_in_every_process_and_python(tmp_path):
    """The constant was checked on Python 3.11 and 3.13. If it changes, users' runs are orphaned."""
    as_module = imported(tmp_path / "script.py", SCRIPT)
    as_main = runpy.run_path(str(tmp_path / "script.py"), run_name="__main__")["study"]
    assert as_module._lanes[0].key == as_main._lanes[0].key == "f398194b3160d80a4a14-0"


def test_what_cannot_be_identified_is_refused_a_folder_but_not_a_run(tmp_path):
    class Source:
        def __init__(self, value):
            self.view = memoryview(bytes([value]))

        @property
        def value(self):
            return self.view[0]

    first, second = Source(1), Source(2)
    study = study_of(Holder(first), Holder(second))
    assert study.run(progress=False)["value"].ravel().tolist() == [1, 2]
    with pytest.raises(jaxgt.JaxgtError, match=r"holds a memoryview.*jaxgt_identity"):
        study.run(tmp_path)
    first.jaxgt_identity, second.jaxgt_identity = "first", "second"
    assert study.run(tmp_path, progress=False)["value"].ravel().tolist() == [1, 2]


def test_a_global_that_cannot_be_identified_is_only_warned_of(tmp_path, capsys):
    for found in False, True:
        job = Holder(types.SimpleNamespace(value=1, log=eval("lambda: v", {"v": memoryview(b"")})))
        with pytest.warns(UserWarning, match="reads a global memoryview"):
            study_of(job).run(tmp_path)
        assert ("1 of 1 runs finished" in capsys.readouterr().err) == found


@pytest.mark.parametrize(
    "read",
    [
        "globals()['f']",
        "eval('f')",
        "sys.modules['m']",
        "sys.argv[1]",
        "os.environ.get('RATE')",
        "os.getenv('RATE')",
        "environ['RATE']",
        "np.random.rand()",
        "random.random()",
        "object.__subclasses__()",
    ],
)
def test_a_read_that_cannot_be_followed_is_warned_of(read, tmp_path, monkeypatch):
    scope = {"sys": sys, "os": os, "environ": os.environ, "np": np, "random": random}
    job = Holder(types.SimpleNamespace(value=1, read=eval(f"lambda: {read}", scope)))
    first = key_of(job)
    monkeypatch.setenv("UNRELATED", "1")
    with pytest.warns(UserWarning, match=f"your code reads {re.match(r'[a-z_.]+', read)[0]},"):
        Checkpoints(tmp_path, study_of(job)._lanes, None)
    assert key_of(job) == first


def test_what_running_leaves_behind_does_not_count():
    @dataclasses.dataclass(frozen=True)
    class Quantile:
        @functools.cached_property
        def value(self):
            return normal.ppf(0.5)

    normal, job = scipy.stats.norm, Holder(Quantile())
    first = key_of(job)
    assert job.held.value == 0
    normal.rvs()
    assert key_of(job) == first


def test_a_changed_global_is_not_hidden_by_a_trace_that_jax_has_kept(tmp_path):
    scope = {"jax": jax}
    exec("add = jax.jit(lambda x: x + RATE)\nread = lambda self: add(0.0)", scope)
    study = study_of(Holder(type("Reads", (), {"value": property(scope["read"])})()))
    for scope["RATE"] in (1.0, 2.0):
        assert study.run(tmp_path, progress=False)["value"] == scope["RATE"]


def test_a_job_that_is_changed_in_place_is_another_job(tmp_path):
    held = Slotted(0)
    study = study_of(Holder(held))
    for held.value in (1.0, 5.0):
        assert study.run(tmp_path, progress=False)["value"] == held.value


def test_parts_that_compare_equal_do_not_share_compiled_code():
    def learner(value):
        class Constant(NamedTuple):
            init = review = forget = report = lambda self, *given: ()

            def step(self, params, state, *given):
                return state, jnp.float32(value), jnp.float32(0)

        return Constant()

    grid = {"value": {n: {"learner": learner(n)} for n in (1, 2)}}
    options = {"seeds": 1, "steps": 1, "settings": {"discount": 0.5}, "record": slice(None)}
    study = jaxgt.prediction_study(jaxgt.LinearAgent(1), Ramp(), grid, **options)
    assert study.run(progress=False)["recorded_prediction"].ravel().tolist() == [1, 2]
