"""The thesis's agent: features, learner and search, assembled into `init` and `step`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.compiled import compiled, fusing
from jaxgt._xla.control import join, unfused
from jaxgt._xla.random import Stream
from jaxgt.agents.thesis.pool import Pool, Slots, mask_of
from jaxgt.agents.thesis.search import Search, Structure
from jaxgt.agents.thesis.types import DEFAULTS, ThesisParams, ThesisState, tabulate
from jaxgt.base import AgentInfo, Problem
from jaxgt.checks import (
    MOST_SLOTS,
    JaxgtError,
    as_float32,
    check_count,
    check_names,
    check_one_stream,
    check_switch,
)
from jaxgt.features.imprints import Imprints, inputs_on
from jaxgt.features.inputs import Inputs
from jaxgt.features.table import Features
from jaxgt.features.traces import Traces
from jaxgt.io.names import stored
from jaxgt.kernels.kernel import Source
from jaxgt.kernels.thesis import thesis_source
from jaxgt.learners.tidbd import TidbdRows, has_diverged
from jaxgt.params import make_params

PACED = {"period": 100, "onsets": False, "weighted": True}


@stored("ThesisAgent")
@dataclasses.dataclass(frozen=True)
class ThesisAgent:
    """The agent of Samani (2022), which `Agent.thesis(...)` and `Agent.paced(...)` return.

    It learns by TIDBD(λ) on deep traces and imprints, and replaces those with the smallest weights.
    It does not scale its inputs, so they and the cumulant should be about 1 in size. A large
    step-size makes it diverge. docs/algorithm.md has the equations.

    Args:
        num_inputs: the length of an observation.
        max_traces: the number of slots for deep traces, which remember the past.
        max_imprints: the number of slots for imprints, which detect on/off patterns of inputs.
        not_imprintable: the indices of inputs that imprints may not read. In the thesis's problems,
            input 0 is the US, the signal to be predicted.
        generate_per_round: g, the most traces, and the most imprints, that are made in a step.
        remove_per_round: r, the most traces, and the most imprints, that a test removes.
        period: the number of steps from one test to the next.
        onsets: if true, traces and imprints read each input's rise since the last step. If false,
            they read its value.
        weighted: if true, a trace's source is drawn in proportion to the size of its weight. If
            false, it is drawn uniformly.
        weakest_first: if true, a test removes the features of lowest utility. If false, it draws
            them at random from those that are not protected.
        need_positive: if true, an imprint that needs no input to be on is dropped.
        inherit: if true, a new trace starts from the value of the one just removed from its slot.
        fixed: if true, every slot gets a random trace at the start and none is ever replaced. This
            is the thesis's baseline.
        bias: if true, the last feature is 1. If false, it is 0.
        exact_imprints: if true, an imprint fires only on its own pattern. If false, it follows Eq.
            5.1 as printed.
        fallback_inputs: how many random inputs an imprint reads when the weights select none.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.paced(num_inputs=1, max_traces=20)
    >>> params = agent.params(discount=0.5)
    >>> state = agent.init(params, jax.random.key(0))
    >>> def step(state, signal):
    ...     state, info = agent.step(params, state, signal[None], signal)
    ...     return state, info.prediction
    >>> state, predictions = jax.lax.scan(step, state, jax.numpy.ones(5000))
    >>> print(f"{predictions[-1]:.2f}")  # 1 + 1/2 + 1/4 + …
    2.00
    """

    num_inputs: int
    max_traces: int = 100
    max_imprints: int = 0
    _: dataclasses.KW_ONLY
    not_imprintable: Sequence[int] = (0,)
    generate_per_round: int = 2
    remove_per_round: int = 2
    period: int = 1
    onsets: bool = True
    weighted: bool = False
    weakest_first: bool = False
    need_positive: bool = True
    inherit: bool = False
    fixed: bool = False
    bias: bool = True
    exact_imprints: bool = True
    fallback_inputs: int = 7

    def __post_init__(self) -> None:
        for name in ("num_inputs", "generate_per_round", "remove_per_round", "period"):
            check_count(name, getattr(self, name), 1, 2**31 - 1)
        for name in ("max_traces", "max_imprints"):
            check_count(name, getattr(self, name), 0, MOST_SLOTS)
        check_count("fallback_inputs", self.fallback_inputs, 0, 2**31 - 1)
        for name in (field.name for field in dataclasses.fields(self) if field.type is bool):
            object.__setattr__(self, name, check_switch(name, getattr(self, name)))
        if not hasattr(self.not_imprintable, "__iter__"):
            raise JaxgtError(f"not_imprintable is {self.not_imprintable!r}; pass a list of inputs")
        object.__setattr__(self, "not_imprintable", tuple(self.not_imprintable))
        for index in self.not_imprintable:
            check_count("an entry of not_imprintable", index, 0, self.num_inputs - 1)
        if self.max_imprints and self.fixed:
            raise JaxgtError("the fixed baseline has no imprints; pass max_imprints=0")
        if self.max_imprints and not any(self._imprintable):
            raise JaxgtError("no input is imprintable; pass not_imprintable=() or max_imprints=0")

    @classmethod
    def switched(cls, sizes: tuple[int, int, int], switches: dict[str, Any]) -> "ThesisAgent":
        """Returns the agent, and raises `JaxgtError` with a suggestion for an unknown switch.

        Args:
            sizes: `(num_inputs, max_traces, max_imprints)`.
            switches: keyword arguments of `ThesisAgent`.
        """
        check_names(switches, [f.name for f in dataclasses.fields(cls) if f.kw_only], "switch")
        return cls(*sizes, **switches)

    @property
    def name(self) -> str:
        """The name that results record. It is "thesis" or "paced" for a preset, else "custom"."""
        sizes = (self.num_inputs, self.max_traces, self.max_imprints)
        for name, switches in (("thesis", {}), ("paced", PACED)):
            if self == self.switched(sizes, {"not_imprintable": self.not_imprintable, **switches}):
                return name
        return "custom"

    def params(self, **values: ArrayLike) -> ThesisParams:
        """Returns the hyper-parameters, with the thesis's values for those not given.

        Args:
            **values: any field of `ThesisParams`.

        Raises:
            JaxgtError: for an unknown name, or for a value that is out of range and not traced.
        """
        slots = {"trace_capacity": self.max_traces, "imprint_capacity": self.max_imprints}
        return make_params(ThesisParams, DEFAULTS, values, **slots)

    @property
    def num_features(self) -> int:
        """The length of the feature vector, which holds traces, imprints, inputs and the bias."""
        return self.max_traces + self.max_imprints + self.num_inputs + 1

    @compiled
    def init(self, params: ThesisParams, key: Array) -> ThesisState:
        """Returns the state before the first step.

        Args:
            params: from this agent's `params`.
            key: one JAX random key, which decides the search's random choices.
        """
        stream = Stream.from_key(key)
        structure = Structure(
            Traces.empty(self.max_traces),
            Pool.empty(self.max_traces, self.remove_per_round),
            Imprints.empty(self.max_imprints, self.num_inputs),
            Pool.empty(self.max_imprints, self.remove_per_round),
        )
        if self.fixed and self.max_traces:
            structure = self._search(as_float32(params), structure, stream).fill_traces(structure)
        return ThesisState(
            _inputs=Inputs.zeros(self.num_inputs),
            _features=jnp.zeros(self.num_features, jnp.float32),
            _learner=TidbdRows.zeros(self.num_features),
            _structure=structure,
            _discount=jnp.zeros((), jnp.float32),
            _stream=stream,
            _phase=jnp.zeros((), jnp.int32),
        )

    @fusing
    @compiled
    def step(
        self,
        params: ThesisParams,
        state: ThesisState,
        observation: ArrayLike,
        cumulant: ArrayLike,
        *,
        learn: Array | bool = True,
        search: Array | bool = True,
        reset: Array | bool = False,
    ) -> tuple[ThesisState, AgentInfo]:
        """Takes one step of one stream: updates the features, predicts, learns and searches.

        It is pure, so it goes under `jit`, `scan` and `vmap`. The three flags may be traced. A NaN
        or an infinity in the observation or the cumulant is replaced by its last good value.

        Args:
            params: from this agent's `params`. They may change from one step to the next.
            state: from `init`, or from the previous step.
            observation: oₜ, of shape `(num_inputs,)`. Imprints count an input as on from 0.5.
            cumulant: the scalar cₜ, whose future is predicted, as it arrives with oₜ.
            learn: if false, weights, step-sizes and utilities stay as they are.
            search: if false, no feature is made or removed.
            reset: true for an episode's first observation. Activations and eligibility traces are
                cleared first, and nothing is learned from this step's cumulant.

        Returns:
            The next state, and an `AgentInfo` whose `prediction` estimates cₜ₊₁ + γcₜ₊₂ + ….
        """
        self._check(params, state, learn=learn, search=search, reset=reset)
        params = as_float32(params)
        first_imprint, first_input = self.max_traces, self.max_traces + self.max_imprints
        learner, structure = state._learner, state._structure
        searcher = self._search(params, structure, state._stream)
        inputs, held_inputs, held_cumulant = state._inputs.read(observation, cumulant)
        paused = inputs.is_stale(params.max_gap)
        learning, searching = jnp.logical_and(learn, ~paused), jnp.logical_and(search, ~paused)
        searches = search is not False and first_input > 0 and not self.fixed
        features_tm1 = jnp.where(reset, 0, state._features)
        learner = learner._replace(eligibility=jnp.where(reset, 0, learner.eligibility))

        # 1. Events.
        events = inputs.observation
        if self.onsets:
            events = jnp.maximum(events - features_tm1[first_input:-1], 0)

        # 2. Generate imprints.
        on = inputs_on(events)
        imprinted: Slots = ()
        if self.max_imprints and searches:
            input_weights = learner.weights[first_input:-1]
            structure, imprinted = searcher.add_imprints(structure, on, input_weights, searching)

        # 3. Update the state.
        features = join(
            structure.traces.activations(join(features_tm1[:first_input], events)),
            structure.imprints.activations(on, self.exact_imprints),
            inputs.observation,
            jnp.full(1, self.bias, jnp.float32),
        )

        # 4. Predict and learn.
        prediction = learner.predict(features)
        td_error = inputs.cumulant + params.discount * prediction - learner.predict(features_tm1)
        learner = learner.update(
            features_tm1,
            td_error,
            eligibility_decay=state._discount * params.lambda_,
            step_size=params.step_size,
            meta_step_size=params.meta_step_size,
            learn=learning,
        )
        diverged = has_diverged(learner.weights)

        # 5. Utility.
        weights, decay = learner.weights, jnp.where(learning, params.utility_decay, 1)
        trace_pool = structure.trace_pool.track(weights[:first_imprint], decay)
        imprint_pool = structure.imprint_pool.track(weights[first_imprint:first_input], decay)
        structure = structure._replace(trace_pool=trace_pool, imprint_pool=imprint_pool)

        # 6 and 7. Test both pools, and generate traces.
        removed: Slots = ()
        added: Slots = ()
        if searches:
            test_due = self.period == 1 or state._phase == 0
            structure, removed, added = searcher.replace_features(
                structure, weights, test_due, searching
            )
        # Five arrays read this mask, so it is made once, and as wide as their elements.
        emptied = unfused(lambda: mask_of(removed, len(features)).astype(jnp.int32)) != 0
        inherited = mask_of(added if self.inherit else (), len(features))

        state = ThesisState(
            _inputs=inputs,
            _features=jnp.where(emptied & ~inherited, 0, features),
            _learner=learner.forget(emptied),
            _structure=structure,
            _discount=params.discount,
            _stream=state._stream.advance(),
            _phase=jnp.where(state._phase + 1 < self.period, state._phase + 1, 0),
        )
        replaced = mask_of(imprinted + removed + added, len(features))
        return state, AgentInfo(
            prediction, td_error, features, replaced, diverged, held_inputs, held_cumulant, paused
        )

    @compiled
    def inspect(self, params: ThesisParams, state: ThesisState) -> Features:
        """Returns a `Features` table, with a row for each feature. Pass it to `describe`.

        It works under `jit` and `vmap`.

        Args:
            params: the params that the state was run with.
            state: one stream's state.
        """
        self._check(params, state)
        return tabulate(as_float32(params), state)

    def jaxgt_kernel(self, problem: Problem) -> Source:
        """Returns the C++ source of this agent on a problem, which a study may run for `step`.

        Studies call it themselves, so you need not.

        Args:
            problem: the problem that the study runs the agent on.
        """
        return thesis_source(self, problem)

    def _check(self, params: ThesisParams, state: ThesisState, **flags: Array | bool) -> None:
        if not isinstance(params, ThesisParams) or not isinstance(state, ThesisState):
            raise JaxgtError("expected (params, state) first; get them from agent.params and .init")
        for name, value in (params._asdict() | flags).items():
            check_one_stream(name, value, ())
        pools = state._structure.trace_pool, state._structure.imprint_pool
        found = state._features.shape, *(pool.utility.shape for pool in pools)
        if found != ((self.num_features,), (self.max_traces,), (self.max_imprints,)):
            raise JaxgtError(
                f"{state} is not one state of this agent; use its init, and batch with jax.vmap"
            )

    @property
    def _imprintable(self) -> list[bool]:
        return [index not in self.not_imprintable for index in range(self.num_inputs)]

    def _search(self, params: ThesisParams, structure: Structure, stream: Stream) -> Search:
        traces = structure.trace_pool.capacity(params.trace_capacity)
        imprints = structure.imprint_pool.capacity(params.imprint_capacity)
        limits = lax.stop_gradient((traces, imprints, params.protection, params.selection_noise))
        return Search(self, *limits, stream)
