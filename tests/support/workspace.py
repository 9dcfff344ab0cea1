"""A workspace as users drive it, through the command line."""

import json

from click.testing import CliRunner

from whyrec import tables
from whyrec.cli import main
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.warehouse import Warehouse

SETTINGS = """
[datasets.hotels]
inputs = ["landing"]
train.epochs = 5
score.k = 3
"""


class Workspace:
    def __init__(self, home):
        self.home, self.settings = home, load(home=home)
        self.warehouse = Warehouse.of(self.settings)

    def call(self, *arguments):
        environment = {"WHYREC_HOME": str(self.home)}
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)

    def json(self, *arguments):
        result = self.call(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def rows(self, table, **among):
        return self.warehouse.read(table, **among).to_pylist(maps_as_pydicts="strict")

    def versions(self):
        return {name: self.warehouse.version(table) for name, table in tables.TABLES.items()}

    def champion(self, model="grounded"):
        return Registry(self.settings).champion(model)
