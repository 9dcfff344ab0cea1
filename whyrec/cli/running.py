"""The commands that run stages."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click

from whyrec import sample
from whyrec.cli import options
from whyrec.cli.options import Call
from whyrec.cli.output import show, show_recommendations
from whyrec.cli.stages import Result, Stages
from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.settings import load

log = logging.getLogger(__name__)


@click.command()
def demo() -> None:
    """Run every stage on generated hotel reviews, and recommend."""
    settings = load("demo", overrides=["train.epochs=20"])
    dump = sample.write_dump(settings.home / "landing" / "demo")
    click.echo(f"These hotels and their reviews are generated, not real: {dump}")
    call = Call(settings, settings.models[0], today(), is_backfill=False, as_json=False)
    _run(call, [str(dump)], {})

    from whyrec.jobs.recommend import recommend

    for companion in ("business", "family"):
        request = f"--context companion={companion} -k 3"
        click.echo(f"\n$ whyrec recommend {sample.USER} --dataset demo {request}")
        rows = recommend(settings, call.model, sample.USER, {"companion": companion}, 3)
        show_recommendations(rows.to_pylist())


@click.command()
@options.paths
@options.shared
def run(call: Call, paths: Sequence[str]) -> None:
    """Run every stage, from dumps to recommendations.

    With --as-of it stops after training, and leaves what is served as it is.
    """
    results: Result = {}
    try:
        _run(call, paths, results)
    finally:
        if call.as_json:
            show(results, as_json=True)


@click.command()
@options.paths
@click.option("--remove", is_flag=True, help="Undo these dumps instead.")
@options.shared
def ingest(call: Call, paths: Sequence[str], remove: bool) -> None:
    """Read files, folders or globs into reviews, items and rejects."""
    files = Stages(call).ingest(paths, remove)
    show(files, call.as_json)
    _fail_on_refusals(files)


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
    """Make the newest version the champion, if it has earned it."""
    show(Stages(call).promote(), call.as_json)


@click.command()
@options.shared
def score(call: Call) -> None:
    """Store the champion's recommendations for every user."""
    show(Stages(call).score(), call.as_json)


def _run(call: Call, paths: Sequence[str], results: Result) -> None:
    """Run the stages in order. Each result is shown, and put in `results`, as it comes."""
    from whyrec.jobs.train import model_config
    from whyrec.tables import REVIEWS

    model_config(call.settings, call.model)  # a typo should not wait for three stages
    stages = Stages(call)
    steps: dict[str, Callable[[], Any]] = {
        "ingest": partial(stages.ingest, paths),
        "extract": stages.extract,
        "features": stages.features,
        "train": stages.train,
        **({} if call.is_backfill else {"promote": stages.promote, "score": stages.score}),
    }
    for name, step in steps.items():
        log.info("Starting %s", name)
        results[name] = step()
        if not call.as_json:
            click.secho(f"\n{name}", bold=True)
            show(results[name], as_json=False)
        if not stages.store.warehouse.version(REVIEWS):  # nothing else to go on with
            _fail_on_refusals(results["ingest"])
    _fail_on_refusals(results["ingest"])


def _fail_on_refusals(files: Sequence[Result]) -> None:
    if refused := [file for file in files if file["status"] == "refused"]:
        raise WhyrecError("\n".join(f"Refused {file['path']}: {file['note']}" for file in refused))


COMMANDS = [demo, run, ingest, extract, features, train, promote, score]
