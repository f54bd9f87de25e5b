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
    """Saves an agent's params and state to one file, for `load_state` or `load_agent`.

    The file is a NumPy `.npz` without pickle. It is written under another name and then renamed, so
    a crash leaves the old file whole.

    Args:
        path: the file to write. Its folder is made if need be.
        agent: what the state belongs to: an agent, a `StateBuilder`, a `Memory`, a problem or an
            environment.
        params: its params, or None for an environment.
        state: its state, or a memory's bank. It and the params may have leading batch axes.

    Raises:
        JaxgtError: if the state does not fit the agent, or the file cannot be written.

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
    """Loads the params and state that `save_state` wrote, for an agent that you have made again.

    Args:
        path: the file, from this release of jaxgt or an earlier one.
        agent: an agent with the same class and settings as the one that was saved.

    Returns:
        `(params, state)`, from which `step` carries on.

    Raises:
        JaxgtError: if the file cannot be read, or was saved by an agent with other settings.

    >>> import jaxgt
    >>> jaxgt.load_state("nowhere.npz", jaxgt.Agent(num_inputs=12))
    Traceback (most recent call last):
    jaxgt.checks.JaxgtError: cannot read nowhere.npz: No such file or directory; check the path
    """
    return _restore(path, agent, *archive.read(path, "state"))


def load_agent(path: archive.PathLike) -> tuple[Any, Any, Any]:
    """Loads the params and state that `save_state` wrote, and rebuilds their agent too.

    Args:
        path: the file, from this release of jaxgt or an earlier one.

    Returns:
        `(agent, params, state)`.

    Raises:
        JaxgtError: if the file cannot be read, or the agent had a class or data of your own. A file
            holds no code, so pass such an agent to `load_state`.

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
    """Returns the agent that the JSON describes, or None if it cannot be rebuilt exactly."""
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
    """Returns the shapes of the agent's params and state."""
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
    """Refuses arrays whose names or trailing shapes are not those of `like`."""
    expected = jax.eval_shape(to_named, like)
    for name in sorted(expected.keys() | arrays.keys()):
        if name in expected and name in arrays:
            shape, wanted = np.shape(arrays[name]), expected[name].shape
            if shape[len(shape) - len(wanted) :] == wanted:  # leading axes are a batch
                continue
        raise JaxgtError(f"{what} does not fit this agent at {name!r}; pass the agent that made it")
