"""The command that starts a local Airflow."""

from importlib.metadata import distributions

import click

from whyrec.errors import WhyrecError
from whyrec.settings import load, require_datasets, workspace


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8080, help="Default: 8080.")
def airflow(port: int) -> None:
    """Run each dataset's DAGs in a local Airflow, until Ctrl-C."""
    # Importing it would take over logging, and make a folder in the user's home.
    if not all(any(distributions(name=name)) for name in ("apache-airflow-core", "psycopg")):
        raise WhyrecError('Airflow is not installed. In the checkout: pip install ".[airflow]"')
    for dataset in require_datasets(workspace()):
        try:
            load(dataset)
        except WhyrecError as error:
            click.echo(f"Warning: the runs of {dataset} will fail. {error}", err=True)
    from whyrec.local_airflow.files import USER
    from whyrec.local_airflow.launcher import LocalAirflow

    local = LocalAirflow(workspace(), port)
    ready = (
        f"Airflow is at {local.url}\nSign in as {USER}, with the password in {local.password_file}"
    )
    local.serve(on_ready=lambda: click.echo(ready))


COMMANDS = [airflow]
