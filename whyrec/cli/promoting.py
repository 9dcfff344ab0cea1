"""The commands for people who look after a dataset and its champions."""

from collections.abc import Iterator
from typing import Any

import click

from whyrec.api.stages import Call, Stages
from whyrec.cli import options
from whyrec.cli.output import plain, show
from whyrec.errors import WhyrecError


@click.command()
@options.shared
def status(call: Call) -> None:
    """Show the last run, how much could be read, troubled inputs, champions and outcomes."""
    from whyrec.jobs.upkeep.status import status

    found = status(call.settings)
    if call.as_json:
        show(found, as_json=True)
        return
    sections = {
        f"{found['dataset']}: data": found["data"],
        "last run": found["last_run"],
        "refused files": found["refused"],
        "quiet inputs": found["quiet"],
        **{each["model"]: dict(_describe(each)) for each in found["models"]},
    }
    for title, section in sections.items():
        if section:
            click.secho(plain(title), bold=True)
            show(section, as_json=False)
            click.echo()


@click.command()
@options.shared
def report(call: Call) -> None:
    """Write one offline HTML page on the night's health, its outcomes and the items."""
    from whyrec.report import write_report

    path = write_report(call.settings)
    if call.as_json:
        show({"path": path}, as_json=True)
    else:
        click.echo(path)


@click.command()
@options.shared
def rollback(call: Call) -> None:
    """Restore the previous champion and its recommendations."""
    from whyrec.jobs.promote.rollback import roll_back
    from whyrec.jobs.score.stage import rescore

    if call.is_backfill:
        raise WhyrecError("`rollback` takes no --as-of: it scores at the cutoff being served.")
    decision, stages = roll_back(call.settings, call.model), Stages(call)
    stages.extract()  # after an upgrade or an ingest, some reviews are unread
    show(rescore(stages.job, call.model) | {"withdrawn": decision.version}, call.as_json)


def _describe(model: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not model["champion"]:
        yield "champion", "none"
    else:
        champion = "version {champion}, {age_days} days old, trained as of {trained_as_of}"
        erased = ", on an erased user: `whyrec score` refits it" * model["is_erased"]
        yield "champion", champion.format_map(model) + erased
    if model["previous"]:
        yield "previous", f"version {model['previous']}"
    if model["served_version"]:
        served = "version {served_version}, as of {served_as_of}".format_map(model)
        is_behind = model["champion"] and model["champion"] != model["served_version"]
        yield "served", served + ("; `whyrec score` would serve the champion" if is_behind else "")
    if model["last_training"]:
        yield "last training", model["last_training"]
    if verdict := model["last_verdict"]:
        line = "version {version} {outcome} on {decided_at:%Y-%m-%d}. {reason}"
        yield "last verdict", line.format_map(verdict)
    if outcomes := model["outcomes"]:
        line = (
            "NDCG@10 of {ndcg:.3f} on what {users:,} users liked next, against "
            "{baseline_ndcg:.3f} for trending-nearby, over {nights} night"
        )
        yield "outcomes", line.format_map(outcomes) + "s" * (outcomes["nights"] > 1)


COMMANDS = [status, report, rollback]
