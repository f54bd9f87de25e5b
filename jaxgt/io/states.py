"""Saving and loading an agent's state."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.io.names import Arrays, from_named, to_named
from jaxgt.io.settings import as_json, from_json, is_this_python, outline

if TYPE_CHECKING:
    from jaxgt.agents.builder import StateBuilder
    from jaxgt.agents.memory.memory import Memory
    from jaxgt.base import Environment, Params, Predictor, Problem, State

    Owner = Predictor | StateBuilder | Memory | Problem | Environment


def save_state(path: archive.PathLike, agent: "Owner", params: "Params", state: "State") -> None:
    """Saves the params and state of an agent, builder or problem, or a memory's bank, or a batch.

    For an environment, pass None as the params. The file holds no pickle, and is written and then
    renamed, so a crash leaves the old one whole.

    >>> import tempfile, jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=12)
    >>> params = agent.params(discount=0.5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     state = agent.init(params, jax.random.key(0))
    ...     jaxgt.save_state(f"{folder}/agent.npz", agent, params, state)
    ...     params, state = jaxgt.load_state(f"{folder}/agent.npz", agent)
    >>> print(params.discount, state)
    0.5 AgentState(113 features)
    """
    arrays = jax.device_get(to_named({"params": params, "state": state}))
    _check_fit("the state to save", arrays, _shapes(agent))
    description = as_json(agent)
    built_in = _rebuilt(description) == agent  # a user's class may have a name of ours
    header = {"agent": description, "versions": archive.versions(), "built_in": built_in}
    archive.write(path, "state", header, arrays)


def load_state(path: archive.PathLike, agent: "Owner") -> tuple["Params", "State"]:
    """Returns the `(params, state)` that `save_state` wrote. Other settings are refused.

    >>> import jaxgt
    >>> jaxgt.load_state("nowhere.npz", jaxgt.Agent(num_inputs=12))
    Traceback (most recent call last):
    jaxgt.checks.JaxgtError: cannot read nowhere.npz: No such file or directory; check the path
    """
    return _restore(path, agent, *archive.read(path, "state"))


def load_agent(path: archive.PathLike) -> tuple[Any, Any, Any]:
    """Returns the `(agent, params, state)` that `save_state` wrote, if no part is a user's own.

    >>> import tempfile, jax, jaxgt
    >>> builder = jaxgt.StateBuilder(num_inputs=2, max_traces=4)
    >>> state = builder.init(builder.params(), jax.random.key(0))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jaxgt.save_state(f"{folder}/builder.npz", builder, builder.params(), state)
    ...     loaded, params, state = jaxgt.load_agent(f"{folder}/builder.npz")
    >>> loaded == builder
    True
    """
    header, arrays = archive.read(path, "state")
    agent = _rebuilt(header["agent"])
    if agent is None or not header.get("built_in", True):
        raise JaxgtError(
            f"{path} was saved with classes or data of your own, which a file does not hold; make "
            "the same agent, and pass it to load_state"
        )
    return agent, *_restore(path, agent, header, arrays)


def _rebuilt(description: Any) -> Any:
    try:
        agent = from_json(description)
    except (TypeError, ValueError):
        return None
    return agent if as_json(agent) == description else None


def _restore(
    path: archive.PathLike, agent: Any, header: dict[str, Any], arrays: Arrays
) -> tuple[Any, Any]:
    same_python = is_this_python(header["versions"])
    saved, given = outline([header["agent"], as_json(agent)], same_python)
    if saved != given:
        changed = [name for name in saved if name != "name" and saved[name] != given.get(name)]
        listed = ", ".join(f"{name}={saved[name]!r}" for name in changed) or "other fields"
        raise JaxgtError(f"{path} was saved by an agent with {listed}; load it with such an agent")
    like = _shapes(agent)
    _check_fit(str(path), arrays, like)
    loaded = from_named(arrays, like)
    return loaded["params"], loaded["state"]


def _shapes(agent: Any) -> dict[str, Any]:
    key = jax.random.key(0)
    if not hasattr(agent, "params"):
        if not hasattr(agent, "reset"):
            raise JaxgtError(f"the agent is {agent!r}; pass an object with params and init")
        return {"params": None, "state": jax.eval_shape(agent.reset, key)[0]}
    try:
        params = agent.params(discount=0.9)  # a user's agent may have no default for it
    except (JaxgtError, TypeError):
        params = agent.params()
    init = getattr(agent, "_like", agent.init)
    return {"params": params, "state": jax.eval_shape(init, params, key)}


def _check_fit(what: str, arrays: Arrays, like: Any) -> None:
    expected = jax.eval_shape(to_named, like)
    for name in sorted(expected.keys() | arrays.keys()):
        if name in expected and name in arrays:
            shape, wanted = np.shape(arrays[name]), expected[name].shape
            if shape[len(shape) - len(wanted) :] == wanted:  # leading axes are a batch
                continue
        raise JaxgtError(f"{what} does not fit this agent at {name!r}; pass the agent that made it")
