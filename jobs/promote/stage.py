"""The promote stage: decides whether the version of these settings becomes the champion."""

import logging
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyrec.errors import WhyrecError
from whyrec.jobs.promote import gate
from whyrec.jobs.promote.decisions import Decision, Decisions, Outcome
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.serving import pyfunc
from whyrec.jobs.serving.served import object_to_cutoff
from whyrec.jobs.shared.quotes import look_up
from whyrec.jobs.shared.recipe import recipe_of
from whyrec.jobs.shared.training_data import read_snapshot
from whyrec.models import zoo
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.settings import Settings
from whyrec.storage import serialise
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
        judgement = _judge(decisions, snapshot, challenger, champion)
        decision = _decide(judgement, settings, challenger, champion)
        decisions.make(decision)
    for check in decision.checks:
        log.info("%s", check)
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


def _judge(
    decisions: Decisions, snapshot: Snapshot, challenger: Version, champion: Version | None
) -> gate.Judgement:
    settings, model = decisions.settings, decisions.registry.load(challenger)
    data, examples = read_snapshot(settings, snapshot, [type(model)])
    evaluator = Evaluator.of(data, examples, partial(look_up, Warehouse.of(settings)))
    is_defended = champion and decisions.registry.is_whole(champion)
    rival = _defender(decisions, snapshot, champion) if champion and is_defended else None
    return gate.judge(model, rival, data, evaluator, part(examples, "validation"))


def _defender(decisions: Decisions, snapshot: Snapshot, champion: Version) -> gate.Champion:
    """Margins compare only between snapshots with the same feature settings."""
    suffix = snapshot.name.removeprefix(str(snapshot.as_of))
    line = [each for each in decisions.lineage(champion) if each.snapshot.endswith(suffix)]
    margins = gate.binding_margins((each.version, each.margins, each.checks) for each in line)
    with TemporaryDirectory() as scratch:
        folder = decisions.registry.download(champion, Path(scratch))
        trained_on = pq.read_table(
            folder / pyfunc.REVIEWS, columns=["user_id", "item_id"], filters=pc.field("is_train")
        )
        return gate.Champion(champion.number, serialise.load(folder), trained_on, margins)


def _decide(
    judgement: gate.Judgement, settings: Settings, challenger: Version, champion: Version | None
) -> Decision:
    outcome: Outcome = "promoted"
    reason, before = judgement.reason, champion.number if champion else None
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
