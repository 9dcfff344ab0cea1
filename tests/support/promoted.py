"""A workspace with registered versions, made without Spark."""

import pyarrow as pa
from click.testing import CliRunner

from tests.support import planted
from tests.support.warehouses import seal
from whyrec import tables
from whyrec.cli import main
from whyrec.dates import today
from whyrec.jobs.promote.stage import promote
from whyrec.jobs.train.stage import train
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.snapshot import snapshot_name
from whyrec.storage.warehouse import Warehouse

EXAMPLES = planted.examples(users=350)
TODAY, WORSE = today(), "model.bias.dampings=[1000]"


class Workspace:
    """Holds `bias` versions 1 and 2, alike but for their seed, and 3, which is far worse."""

    def __init__(self, home):
        self.home = home
        self.settings = self.load()
        self.warehouse, self.registry = Warehouse.of(self.settings), Registry(self.settings)

    def load(self, *overrides):
        return load("test", home=self.home, overrides=["models=['bias']", *overrides])

    def snapshot(self, as_of, content="first"):
        """The tables that `features` would write."""
        name = snapshot_name(self.settings, as_of)
        labels = {"snapshot": name, "as_of": as_of}
        items = [
            {"item_id": item, "is_open": True, "reviews": 1, "mean_rating": 3.0, "claims": []}
            for item in set(EXAMPLES["item_id"].to_pylist())
        ]
        profiles = [item | labels for item in items]
        profiles = pa.Table.from_pylist(profiles, tables.SNAPSHOT_PROFILES.schema)
        self.warehouse.overwrite(tables.SNAPSHOT_PROFILES, profiles, snapshot=name)
        rows = pa.Table.from_pylist([r | labels for r in EXAMPLES.to_pylist()], EXAMPLES.schema)
        self.warehouse.overwrite(tables.EXAMPLES, rows, snapshot=name)
        seal(self.warehouse, name, content=content)

    def night(self, *overrides, as_of=TODAY):
        train(self.load(*overrides), "bias", as_of)
        return promote(self.load(*overrides), "bias", as_of)

    def aliases(self):
        return {a: each.number for each in self.registry.versions() for a in each.aliases}

    def outcomes(self):
        rows = self.warehouse.read(tables.PROMOTIONS).sort_by("decided_at").to_pylist()
        return [(row["version"], row["outcome"]) for row in rows]

    def version(self, number):
        return self.registry.versions("bias")[number - 1]

    def call(self, *arguments):
        environment = {"WHYREC_HOME": str(self.home)}
        arguments = [*arguments, "--dataset=test", "--set=models=['bias']"]
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)
