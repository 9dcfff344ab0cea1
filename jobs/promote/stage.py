"""The promote stage: decides whether the version of these settings becomes the champion."""

import logging
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from whyrec.errors import WhyrecError
from whyrec.jobs.promote import contest, gate, wording
from whyrec.jobs.promote.decisions import Decision, Decisions, Outcome
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.serving.served import object_to_cutoff
from whyrec.jobs.shared.recipe import recipe_of
from whyrec.models import zoo
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry, Version
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    model: str
    version: int
    promoted: bool
    """Whether it is the champion now."""
    reason: str


@full_disk_explained()
def promote(settings: Settings, name: str, as_of: date) -> Verdict:
    zoo.model_type(name)
    with lock(settings, f"promote-{name}"):
        snapshot, registry = Snapshot.require(settings, as_of), Registry(settings)
        decisions = Decisions(settings, registry, name)
        challenger = _challenger(settings, registry, name, snapshot)
        champion = registry.champion(name)
        verdict = partial(Verdict, name, challenger.number)
        if champion and champion.number == challenger.number:
            return verdict(True, "It is the champion already.")
        if objection := object_to_cutoff(as_of, champion, Warehouse.of(settings)):
            return verdict(False, objection)

        earlier = decisions.about(challenger)
        if earlier and not _is_still_open(earlier, decisions, champion):
            outcome = earlier.outcome.replace("_", " ")
            return verdict(False, f"It has been judged, and was {outcome}. {earlier.reason}")
        judgement = contest.hold(settings, snapshot, challenger, champion)
        decision = _decide(judgement, settings, challenger, champion)
        decisions.make(decision)
    log.info("Version %d of %s is %s.", challenger.number, name, decision.outcome)
    return verdict(decision.outcome == "promoted", decision.reason)


def _challenger(settings: Settings, registry: Registry, name: str, snapshot: Snapshot) -> Version:
    if version := registry.of_recipe(name, recipe_of(settings, name, snapshot), snapshot.as_of):
        return version
    raise WhyrecError(
        f"No version of {name} was trained on the data of {snapshot.as_of} with these settings "
        "and this code. Run `whyrec train` with the same options first."
    )


def _is_still_open(earlier: Decision, decisions: Decisions, champion: Version | None) -> bool:
    """A version is judged once, unless it waits for a person's consent.

    Or unless it has been the champion and is wanted back: a wrong dump was removed, or there is
    no champion any more.
    """
    is_consented = earlier.outcome == "approved" and decisions.settings.promote.automatic
    is_wanted = not champion or decisions.has_crowned_since(earlier, champion)
    return is_consented or (earlier.outcome == "promoted" and is_wanted)


def _decide(
    judgement: gate.Judgement, settings: Settings, challenger: Version, champion: Version | None
) -> Decision:
    outcome: Outcome = "promoted"
    before = champion.number if champion else None
    reason = wording.verdict(judgement, has_champion=bool(champion))
    if not judgement.passed:
        outcome = "rejected"
    elif not settings.promote.automatic:
        outcome, reason = "approved", f"{reason} promote.automatic is off, so it awaits a person."
    after = challenger.number if outcome == "promoted" else before
    return replace(Decision.on(challenger, outcome, reason, before, after), **vars(judgement))


def record_moves(settings: Settings, name: str) -> None:
    """Put a champion that a person has chosen in MLflow into `promotions`."""
    with lock(settings, f"promote-{name}"):
        Decisions(settings, Registry(settings), name)
