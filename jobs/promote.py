"""The promote stage: decides whether a snapshot's newest version becomes the champion."""

from dataclasses import dataclass
from datetime import date, timedelta

from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.reading import read_snapshot
from whyrec.models.bias import floor
from whyrec.models.encoding import part
from whyrec.models.evaluation import Evaluator
from whyrec.registry import Registry, Version
from whyrec.settings import Settings
from whyrec.snapshot import snapshot_name

TOLERANCE = 0.01
"""A share of the floor's RMSE. On a large corpus, even a gap that nobody would feel is certain."""
MIN_ROWS = 20
"""A bootstrap of fewer is too sure of itself: of one row, it has no spread at all."""


@dataclass(frozen=True)
class Verdict:
    model: str
    version: int
    promoted: bool
    reason: str


def promote(settings: Settings, name: str, as_of: date) -> Verdict:
    registry = Registry(settings)
    challenger = registry.latest(name, snapshot_name(settings, as_of))
    if not challenger:
        raise WhyrecError(
            f"No version of {name} was trained for {as_of} with these feature settings. "
            "Run `whyrec train` with the same options first."
        )
    champion = registry.champion(name)
    if champion and champion.number == challenger.number:
        return Verdict(name, challenger.number, True, "It is the champion already.")
    if objection := object_to_cutoff(as_of, champion.snapshot.as_of if champion else None):
        return Verdict(name, challenger.number, False, objection)

    verdict = _judge(settings, registry, challenger)
    outcome = "promoted" if verdict.promoted else "rejected"
    registry.tag(challenger, verdict=outcome, reason=verdict.reason)
    if verdict.promoted:
        registry.crown(challenger)
    return verdict


def object_to_cutoff(as_of: date, served: date | None) -> str | None:
    """Why a cutoff may not change what is served, if it may not."""
    if served and as_of < served:
        return f"The cutoff {as_of} is older than the one being served, {served}."
    if as_of > today() + timedelta(days=1):
        return f"The cutoff {as_of} is in the future, and would block every night until then."
    return None


def _judge(settings: Settings, registry: Registry, challenger: Version) -> Verdict:
    """Promote unless the validation RMSE is above the floor's, both surely and by enough."""
    data, examples = read_snapshot(settings, challenger.snapshot)
    if len(data.validation) < MIN_ROWS:
        reason = f"Too few validation rows, {len(data.validation)}, to show it worse than bias."
        return Verdict(challenger.model, challenger.number, True, reason)
    evaluator, rows = Evaluator.of(data, examples), part(examples, "validation")
    models = (registry.load(challenger), floor(data))
    ours, theirs = (evaluator.measure(model, rows, ["rmse"])["rmse"] for model in models)
    gap = ours - theirs
    low, high = gap.interval
    is_close = low <= 0 or gap.estimate <= TOLERANCE * theirs.estimate
    reason = (
        f"Its validation RMSE, {ours.estimate:.4f}, is {'not ' * is_close}clearly worse than "
        f"that of bias, {theirs.estimate:.4f} (95% interval of the gap {low:+.4f} to "
        f"{high:+.4f}, {len(rows)} rows)."
    )
    return Verdict(challenger.model, challenger.number, is_close, reason)
