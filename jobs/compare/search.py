"""Which settings to try next. That follows from the trials so far, so a search can resume."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler, TPESampler

type Space = Mapping[str, tuple[float, float] | list[Any]]
type Params = dict[str, Any]
RANDOM_TRIALS = 4
"""Before TPE takes over. With Optuna's 10, the default budget would be a random search."""
REDRAWS = 200


@dataclass(frozen=True)
class Trial:
    params: Params
    """What the search chose; the model's other settings are its own."""
    loss: float = math.inf
    """The goal on validation, signed so that less is better. NaN if no row could measure it."""
    seconds: float = 0.0
    error: str | None = None


def propose(space: Space, own: Params, trials: Sequence[Trial], seed: int) -> Params | None:
    """A model's `own` settings first, then Optuna's. None once it finds nothing new to try."""
    if not trials:
        return {name: own[name] for name in space}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = (seed * 1_000_003 + len(trials)) % 2**32
    distributions = {name: _distribution(space[name], own[name]) for name in space}
    study = optuna.create_study(sampler=TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed))
    for trial in trials:
        point = _encode(space, trial.params)
        known = {name: distributions[name] for name in point}
        study.add_trial(optuna.create_trial(params=point, distributions=known, value=trial.loss))

    # TPE may repeat itself among few choices, so random draws follow it.
    for sampler in [study.sampler, *[RandomSampler(seed)] * REDRAWS]:
        study.sampler = sampler
        params = _decode(space, study.ask(distributions).params)
        if all(params != trial.params for trial in trials):
            return params
    return None


def _distribution(values: tuple[float, float] | list[Any], own: object) -> BaseDistribution:
    if isinstance(values, list):  # by their places, since Optuna's choices may not be tuples
        return CategoricalDistribution(range(len(values)))
    low, high = values
    if isinstance(own, int):
        return IntDistribution(int(low), int(high), log=True)
    return FloatDistribution(low, high, log=True)


def _encode(space: Space, params: Params) -> Params:
    """Those of `params` that lie in the space: a model's own settings need not."""
    point = {}
    for name, values in space.items():
        if isinstance(values, list) and params[name] in values:
            point[name] = values.index(params[name])
        elif isinstance(values, tuple) and values[0] <= params[name] <= values[1]:
            point[name] = params[name]
    return point


def _decode(space: Space, point: Params) -> Params:
    """With three significant digits, so that a person can type a winning setting exactly."""
    params = {}
    for name, values in space.items():
        if isinstance(values, list):
            params[name] = values[point[name]]
        else:
            is_size = isinstance(point[name], int)
            params[name] = point[name] if is_size else float(f"{point[name]:.3g}")
    return params
