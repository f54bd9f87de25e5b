"""Saving and loading an agent's state."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.io.names import from_named, to_named
from jaxgt.study.identity import as_json


def save_state(path: archive.PathLike, agent: Any, params: Any, state: Any) -> None:
    """Saves any agent's params and state, or a batch of them, without pickle.

    The file is written and then renamed, so a crash leaves the old one whole.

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
    archive.write(path, "state", {"agent": as_json(agent), "versions": archive.versions()}, arrays)


def load_state(path: archive.PathLike, agent: Any) -> tuple[Any, Any]:
    """The `(params, state)` that `save_state` wrote. An agent with other settings is refused.

    >>> import jaxgt
    >>> jaxgt.load_state("nowhere.npz", jaxgt.Agent(num_inputs=12))
    Traceback (most recent call last):
    jaxgt.checks.JaxgtError: cannot read nowhere.npz: No such file or directory; check the path
    """
    header, arrays = archive.read(path, "state")
    saved, given = header["agent"], as_json(agent)
    if saved != given:
        changed = [name for name in saved if name != "name" and saved[name] != given.get(name)]
        listed = ", ".join(f"{name}={saved[name]!r}" for name in changed) or "other fields"
        raise JaxgtError(f"{path} was saved by an agent with {listed}; load it with such an agent")
    like = _shapes(agent)
    _check_fit(str(path), arrays, like)
    loaded = from_named(arrays, like)
    return loaded["params"], loaded["state"]


def _shapes(agent: Any) -> dict[str, Any]:
    params = agent.params(discount=0.9)
    return {"params": params, "state": jax.eval_shape(agent.init, params, jax.random.key(0))}


def _check_fit(what: str, arrays: Mapping[str, Any], like: Any) -> None:
    expected = jax.eval_shape(to_named, like)
    for name in sorted(expected.keys() | arrays.keys()):
        if name in expected and name in arrays:
            shape, wanted = np.shape(arrays[name]), expected[name].shape
            if shape[len(shape) - len(wanted) :] == wanted:  # leading axes are a batch
                continue
        raise JaxgtError(f"{what} does not fit this agent at {name!r}; pass the agent that made it")
