"""Undoes a promotion: `previous` becomes the champion again."""

from whyrec.errors import WhyrecError
from whyrec.jobs.promote.decisions import Decision, Decisions
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.models import zoo
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry, Version


@full_disk_explained()
def roll_back(settings: Settings, name: str) -> Decision:
    """Move the aliases. `previous` is removed, so that a second call goes no further back."""
    zoo.model_type(name)
    registry = Registry(settings)
    with lock(settings, f"promote-{name}"):
        decisions = Decisions(settings, registry, name)
        champion, previous = registry.champion(name), registry.aliased(name, "previous")
        champion = champion or registry.require_champion(name)  # one without files may be withdrawn
        if previous and previous.number != champion.number:
            decisions.make(_withdrawal(champion, registry.require_whole(previous)))
        elif not _was_restored(champion, decisions):
            raise WhyrecError(
                f"Version {champion.number} of {name} has no previous champion to go back to. "
                "To choose one, give it the alias `previous` in MLflow."
            )
        return decisions.all[-1]


def _was_restored(champion: Version, decisions: Decisions) -> bool:
    return any(
        last.outcome == "rolled_back" and last.champion_after == champion.number
        for last in decisions.all[-1:]
    )


def _withdrawal(champion: Version, previous: Version) -> Decision:
    if previous.is_erased:
        raise WhyrecError(
            f"Version {previous.number} of {previous.model} was trained on a user who has since "
            "been erased, so it cannot be the champion again."
        )
    reason = f"A rollback restored version {previous.number}."
    return Decision.on(champion, "rolled_back", reason, champion.number, previous.number)
