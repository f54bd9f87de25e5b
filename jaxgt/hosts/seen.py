"""What hosts and wrappers hand to a memory."""

from typing import Any, NamedTuple

from jax import Array

from jaxgt.agents.memory.memory import Memory
from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored


@stored("Seen")
class Seen(NamedTuple):
    """What a memory is given at a step. Stacked over a rollout, it is what `search` takes."""

    observation: Any
    action: Any  # that led to it, or None
    reset: Any

    def step_memory(self, memory: Any, bank: Any, carry: Any) -> tuple[Any, Array]:
        """Steps the memory on this input, and returns its next carry and its features."""
        stepped: tuple[Any, Array] = memory.step(bank, carry, *self[:2], reset=self.reset)
        return stepped


def wrapper_memory(memory: Memory | None, wanted: tuple[int, int], sizes: dict[str, Any]) -> Memory:
    """Returns the given memory or a new one of these `sizes`, for `wanted` (inputs, actions)."""
    if memory is not None and sizes:
        raise JaxgtError(
            f"got a memory, and {', '.join(sizes)} for a new one; pass one or the other"
        )
    memory = memory or Memory(*wanted, **sizes)
    check_fit(memory, *wanted)
    return memory


def check_fit(memory: Any, num_inputs: int, num_actions: int) -> None:
    if (memory.num_inputs, memory.num_actions) != (num_inputs, num_actions):
        raise JaxgtError(
            f"{memory} does not fit the environment; make it with num_inputs={num_inputs} and "
            f"num_actions={num_actions}"
        )
