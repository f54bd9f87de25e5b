"""The methods that both animal-learning problems share."""

import abc
from typing import Any

import numpy as np

from jaxgt.problems.ideal import IdealPredictor, solve


class TrialProblem(abc.ABC):
    """A stream of trials. An observation is `[US, CSs…, distractors…]`; the cumulant is the US."""

    @property
    @abc.abstractmethod
    def input_names(self) -> tuple[str, ...]:
        """A name for each entry of the observation."""

    @abc.abstractmethod
    def _cues(self, params: Any) -> list[tuple[float, float]]:
        """For each kind of cue, its probability and that of the US after it."""

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return len(self.input_names)

    def discount(self, params: Any) -> float:
        """The discount that the thesis uses: 1 − 1/ISI."""
        return 1 - 1 / float(params.isi)

    def steps(self, params: Any, trials: int) -> int:
        """The length of a run of so many trials of average length."""
        mean_iti = (float(params.iti_min) + float(params.iti_max)) / 2
        return round(trials * (float(params.isi) + mean_iti))

    def ideal(self, params: Any, discount: float | None = None) -> IdealPredictor:
        """The predictor that no agent can beat. Call it outside `jit`, with concrete `params`."""
        isi, spread = int(params.isi), int(params.isi_spread)
        return solve(
            isis=np.arange(isi - spread, isi + spread + 1),
            itis=np.arange(int(params.iti_min), int(params.iti_max) + 1),
            us_duration=int(params.us_duration),
            cues=self._cues(params),
            discount=self.discount(params) if discount is None else discount,
        )


def numbered(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}{number}" for number in range(1, count + 1))
