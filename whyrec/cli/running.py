"""The commands that run stages."""

from collections.abc import Sequence
from typing import Any

import click

from whyrec import sample
from whyrec.api.run import Run, fail_on_refusals
from whyrec.api.stages import Call, Stages
from whyrec.cli import options
from whyrec.cli.output import show, show_list
from whyrec.dates import today
from whyrec.settings import load


@click.command()
def demo() -> None:
    """Run every stage on generated hotel reviews, and recommend."""
    # Targets that all datasets share are not meant for generated reviews.
    settings = load("demo", overrides=["train.epochs=20", "export.targets=[]"])
    dump = sample.write_dump(settings.home / "landing" / "demo")
    click.echo(f"These hotels and their reviews are generated, not real: {dump}")
    call = Call(settings, settings.models[0], today(), is_backfill=False, as_json=False)
    Run(call, _show_stage).all([call.model], [str(dump)])

    from whyrec.jobs.serving.asker import Asker

    for context in ({}, {"companion": "business"}, {"companion": "family"}):
        options = "".join(f" --context {name}={value}" for name, value in context.items())
        click.echo(f"\n$ whyrec recommend {sample.USER} --dataset demo{options} -k 3")
        rows = Asker(settings, call.model).recommend(sample.USER, 3, context)
        show_list(rows.to_pylist())


@click.command()
@options.paths
@options.shared
def run(call: Call, paths: Sequence[str]) -> None:
    """Run every stage, from dumps to recommendations.

    It trains, promotes and scores each of the dataset's models, or only --model,
    and then writes any `export.targets`.
    With --as-of it stops after training, and leaves what is served as it is.
    """
    is_chosen = click.get_current_context().params["model"]
    models = [call.model] if is_chosen else list(dict.fromkeys(call.settings.models))
    stages = Run(call) if call.as_json else Run(call, _show_stage)
    try:
        stages.all(models, paths)
    finally:
        if call.as_json:
            show(stages.results, as_json=True)


@click.command()
@options.paths
@click.option("--remove", is_flag=True, help="Undo these dumps instead.")
@options.shared
def ingest(call: Call, paths: Sequence[str], remove: bool) -> None:
    """Read files, folders, globs or s3:// addresses into reviews, items and rejects."""
    files = Stages(call).ingest(paths, remove)
    show(files, call.as_json)
    fail_on_refusals(files)


@click.command()
@options.shared
def extract(call: Call) -> None:
    """Find the opinions in new and changed reviews."""
    show(Stages(call).extract(), call.as_json)


@click.command()
@options.shared
def features(call: Call) -> None:
    """Split the reviews and weigh each context's features."""
    show(Stages(call).features(), call.as_json)


@click.command()
@options.shared
def train(call: Call) -> None:
    """Fit a model, measure it and register a version."""
    show(Stages(call).train(), call.as_json)


@click.command()
@options.shared
def promote(call: Call) -> None:
    """Make the version of these settings the champion, if it passes the gate."""
    show(Stages(call).promote(), call.as_json)


@click.command()
@options.shared
def score(call: Call) -> None:
    """Store the champion's recommendations for every user."""
    show(Stages(call).score(), call.as_json)


def _show_stage(name: str, result: Any) -> None:
    click.secho(f"\n{name}", bold=True)
    show(result, as_json=False)


COMMANDS = [demo, run, ingest, extract, features, train, promote, score]
