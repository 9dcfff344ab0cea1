"""The promote stage: decides whether the version that `train` last gave becomes the champion."""

import logging
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyrec import serialise
from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs import gate
from whyrec.jobs.decisions import Decision, Decisions, Outcome
from whyrec.jobs.faults import full_disk_explained
from whyrec.jobs.quotes import look_up
from whyrec.jobs.reading import read_snapshot
from whyrec.jobs.serving import pyfunc
from whyrec.locks import lock
from whyrec.models import zoo
from whyrec.models.encoding import part
from whyrec.models.evaluation import Evaluator
from whyrec.registry import Registry, Version
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot
from whyrec.warehouse import Warehouse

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
        challenger, champion = _challenger(registry, name, snapshot), registry.champion(name)
        verdict = partial(Verdict, name, challenger.number)
        if champion and champion.number == challenger.number:
            return verdict(True, "It is the champion already.")
        if objection := object_to_cutoff(as_of, champion.snapshot.as_of if champion else None):
            return verdict(False, objection)

        earlier = decisions.about(challenger)
        if earlier and not _is_still_open(earlier, settings, champion):
            outcome = earlier.outcome.replace("_", " ")
            return verdict(False, f"It has been judged, and was {outcome}. {earlier.reason}")
        judgement = _judge(decisions, snapshot, challenger, champion)
        decision = _decide(judgement, settings, challenger, champion)
        decisions.make(decision)
    for check in decision.checks:
        log.info("%s", check)
    log.info("Version %d of %s is %s.", challenger.number, name, decision.outcome)
    return verdict(decision.outcome == "promoted", decision.reason)


def object_to_cutoff(as_of: date, served: date | None) -> str | None:
    """Why a cutoff may not change what is served, if it may not."""
    if served and as_of < served:
        return f"The cutoff {as_of} is older than the one being served, {served}."
    if as_of > today() + timedelta(days=1):
        return f"The cutoff {as_of} is in the future, and would block every night until then."
    return None


def _challenger(registry: Registry, name: str, snapshot: Snapshot) -> Version:
    if trained := registry.trained_on(name, snapshot):
        return trained[0]
    raise WhyrecError(
        f"No version of {name} was trained on the data of {snapshot.as_of} with these feature "
        "settings. Run `whyrec train` with the same options first."
    )


def _is_still_open(earlier: Decision, settings: Settings, champion: Version | None) -> bool:
    """A version is judged once, unless it waits for a person's consent or the champion must go."""
    is_consented = earlier.outcome == "approved" and settings.promote.automatic
    return is_consented or bool(champion and champion.is_erased)


def _judge(
    decisions: Decisions, snapshot: Snapshot, challenger: Version, champion: Version | None
) -> gate.Judgement:
    settings, model = decisions.settings, decisions.registry.load(challenger)
    data, examples = read_snapshot(settings, snapshot, [type(model)])
    evaluator = Evaluator.of(data, examples, partial(look_up, Warehouse.of(settings)))
    rival = _defender(decisions, snapshot, champion) if champion else None
    return gate.judge(model, rival, data, evaluator, part(examples, "validation"))


def _defender(decisions: Decisions, snapshot: Snapshot, champion: Version) -> gate.Champion:
    """Margins compare only between snapshots with the same feature settings."""
    suffix = snapshot.name.removeprefix(str(snapshot.as_of))
    line = [each for each in decisions.lineage(champion) if each.snapshot.endswith(suffix)]
    margins = {each.version: each.margins for each in line}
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
    if champion and champion.is_erased:
        reason = f"Version {before} was trained on an erased user, and had to go. {reason}"
    elif not judgement.passed:
        outcome = "rejected"
    elif not settings.promote.automatic:
        outcome, reason = "approved", f"{reason} promote.automatic is off, so it awaits a person."
    return Decision(
        **vars(judgement),
        model=challenger.model,
        version=challenger.number,
        run_id=challenger.run_id,
        snapshot=challenger.snapshot.name,
        outcome=outcome,
        reason=reason,
        champion_before=before,
        champion_after=challenger.number if outcome == "promoted" else before,
    )
