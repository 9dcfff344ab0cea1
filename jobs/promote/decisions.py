"""The `promotions` table: each decision is written there first, and then carried out in MLflow.

MLflow cannot move two aliases at once, so the row is the commit, and whoever comes next
finishes what a killed process left undone.
"""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

import pyarrow as pa

from whyrec.jobs.promote.gate import Check
from whyrec.settings import Settings
from whyrec.storage.registry import Registry, Version
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import PROMOTIONS

Outcome = Literal["promoted", "approved", "rejected", "rolled_back", "moved_by_hand"]


@dataclass(frozen=True)
class Decision:
    """A row of `promotions`."""

    model: str
    version: int
    run_id: str
    snapshot: str
    outcome: Outcome
    reason: str
    champion_before: int | None
    champion_after: int | None
    rows: int = 0
    checks: list[Check] = field(default_factory=list)
    decided_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def on(
        cls, version: Version, outcome: Outcome, reason: str, before: int | None, after: int | None
    ) -> Self:
        names = (version.model, version.number, version.run_id, version.tags.get("snapshot", ""))
        return cls(*names, outcome, reason, before, after)

    @classmethod
    def parse(cls, row: dict[str, Any]) -> Self:
        own = {name: value for name, value in row.items() if name != "margins"}
        own["checks"] = [Check(**each) for each in row["checks"]]
        return cls(**own)

    def row(self) -> dict[str, Any]:
        return vars(self) | {"checks": list(map(asdict, self.checks)), "margins": []}


class Decisions:
    """One model's decisions, the oldest first. Hold `lock(settings, "promote-MODEL")` to use it."""

    def __init__(self, settings: Settings, registry: Registry, model: str) -> None:
        self.settings, self.registry = settings, registry
        rows = Warehouse.of(settings).read(PROMOTIONS, model=[model]).sort_by("decided_at")
        history = [Decision.parse(row) for row in rows.to_pylist()]
        self.all = [each for each in history if each.outcome != "moved_by_hand"]
        if history:
            if history[-1].outcome != "moved_by_hand":
                self._carry_out(history[-1])
            self._note_a_move(history[-1])

    def about(self, version: Version) -> Decision | None:
        """The last one. Numbers start again if a registered model is deleted; runs do not."""
        return next((each for each in reversed(self.all) if each.run_id == version.run_id), None)

    def has_crowned_since(self, earlier: Decision, champion: Version | None) -> bool:
        """Whether the champion is there by a later promotion, and not by a person's will."""
        last = self.about(champion) if champion else None
        return bool(last and last.outcome == "promoted" and last.decided_at > earlier.decided_at)

    def make(self, decision: Decision) -> None:
        self._write(decision)
        self.all.append(decision)
        self._carry_out(decision)

    def _note_a_move(self, last: Decision) -> None:
        """MLflow keeps no history of an alias, so one that a person has moved is recorded here."""
        champion, before = self.registry.champion(last.model), last.champion_after
        if champion and champion.number != before:
            reason = f"The alias `champion` was moved to version {champion.number} in MLflow."
            self._write(Decision.on(champion, "moved_by_hand", reason, before, champion.number))
        elif before and not champion:
            reason = "The alias `champion` was deleted in MLflow."
            self._write(Decision(last.model, before, "", "", "moved_by_hand", reason, before, None))

    def _write(self, decision: Decision) -> None:
        from whyrec.expectations.validation import validate  # takes seconds to import

        rows = pa.Table.from_pylist([decision.row()], PROMOTIONS.schema)
        validate(PROMOTIONS, rows)
        Warehouse.of(self.settings).append(PROMOTIONS, rows)

    def _carry_out(self, decision: Decision) -> None:
        """Once only, or it would undo what a person has done since. The last tag marks it done."""
        version = self.registry.of_run(decision.model, decision.run_id)
        stamp = decision.decided_at.astimezone(UTC).isoformat()
        if not version or version.tags.get("decided_at") == stamp:
            return
        self._move_aliases(decision)
        if decision.checks:
            self.registry.tag(version, checks=json.dumps(decision.row()["checks"]))
        outcome = decision.outcome.replace("_", " ").capitalize()
        self.registry.describe(version, f"{outcome} on {stamp[:10]}. {decision.reason}")
        tags = {"reason": decision.reason, "verdict": decision.outcome, "decided_at": stamp}
        self.registry.tag(version, **tags)

    def _move_aliases(self, decision: Decision) -> None:
        before, after = decision.champion_before, decision.champion_after
        champion = self.registry.champion(decision.model)
        if before != after and (champion.number if champion else None) in (before, after):
            self.registry.point(decision.model, "champion", after)
            previous = before if decision.outcome == "promoted" else None
            self.registry.point(decision.model, "previous", previous)
