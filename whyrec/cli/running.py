"""The commands that run stages."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
    _run(call, [call.model], [str(dump)], {})

    from whyrec.jobs.serving.recommend import recommend

    for context in ({}, {"companion": "business"}, {"companion": "family"}):
        options = "".join(f" --context {name}={value}" for name, value in context.items())
        click.echo(f"\n$ whyrec recommend {sample.USER} --dataset demo{options} -k 3")
        rows = recommend(settings, call.model, sample.USER, context, 3)
        show_recommendations(rows.to_pylist())


@click.command()
@options.paths
@options.shared
def run(call: Call, paths: Sequence[str]) -> None:
    """Run every stage, from dumps to recommendations.

    It trains, promotes and scores each of the dataset's models, or only --model.
    With --as-of it stops after training, and leaves what is served as it is.
    """
    is_chosen = click.get_current_context().params["model"]
    models = [call.model] if is_chosen else list(dict.fromkeys(call.settings.models))
    results: Result = {}
    try:
        _run(call, models, paths, results)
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
    """Make the version of these settings the champion, if it passes the gate."""
    show(Stages(call).promote(), call.as_json)


@click.command()
@options.shared
def score(call: Call) -> None:
    """Store the champion's recommendations for every user."""
    show(Stages(call).score(), call.as_json)


def _run(call: Call, models: Sequence[str], paths: Sequence[str], results: Result) -> None:
    """Run the stages in order. Each result is shown, and put in `results`, as it comes."""
    from whyrec.jobs.shared.recipe import model_config
    from whyrec.tables import REVIEWS

    for model in models:
        model_config(call.settings, model)  # a typo should not wait for three stages
    stages = Stages(call)
    results["ingest"] = _step(call, "ingest", partial(stages.ingest, paths))
    if not stages.job.warehouse.version(REVIEWS):  # nothing else to go on with
        _fail_on_refusals(results["ingest"])
    results["extract"] = _step(call, "extract", stages.extract)
    results["features"] = _step(call, "features", stages.features)
    faults = []
    for model in models:
        try:
            for stage, result in _model_stages(replace(call, model=model)):
                results[stage] = result if len(models) == 1 else [*results.get(stage, []), result]
        except WhyrecError as fault:  # the other models still get their turn
            faults.append(str(fault))
    _fail_on_refusals(results["ingest"], *faults)


def _model_stages(call: Call) -> Iterator[tuple[str, Result]]:
    stages = Stages(call)
    serving = {} if call.is_backfill else {"promote": stages.promote, "score": stages.score}
    for name, stage in {"train": stages.train, **serving}.items():
        yield name, _step(call, name, stage)


def _step(call: Call, name: str, stage: Callable[[], Any]) -> Any:
    log.info("Starting %s", name)
    result = stage()
    if not call.as_json:
        click.secho(f"\n{name}", bold=True)
        show(result, as_json=False)
    return result


def _fail_on_refusals(files: Sequence[Result], *other_faults: str) -> None:
    refusals = [f"Refused {f['path']}: {f['note']}" for f in files if f["status"] == "refused"]
    if refusals or other_faults:
        raise WhyrecError("\n".join([*refusals, *other_faults]))


COMMANDS = [demo, run, ingest, extract, features, train, promote, score]
