from datetime import timedelta

from tests.support.warehouses import put
from whyrec.dates import cutoff, today
from whyrec.jobs.upkeep.feeds import quiet_feeds, refused_files
from whyrec.settings import load
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FILES, REVIEWS

DAYS_AGO = {"daily": [0, 1, 2], "stopped": [4, 5, 6], "weekly": [8, 15, 22], "once": [90]}


def test_an_input_is_quiet_by_its_own_rhythm_or_by_the_setting(tmp_path):
    def quiet(*overrides):
        settings = load("test", home=tmp_path, overrides=overrides)
        found = quiet_feeds(Warehouse.of(settings), settings)
        return {each["input"].removeprefix(f"{tmp_path}/"): each["quiet_days"] for each in found}

    rows = [
        {"source_file": f"{tmp_path}/{feed}/{n}.csv", "ingested_at": cutoff(today() - timedelta(n))}
        for feed, days in DAYS_AGO.items()
        for n in days
    ]
    put(Warehouse.of(load("test", home=tmp_path)), REVIEWS, *rows)

    assert quiet() == {"stopped": 4}
    assert quiet("ingest.max_quiet_nights=7") == {"weekly": 8, "once": 90}
    assert quiet("inputs=['daily', 'stopped/*.csv']") == {"stopped/*.csv": 4}
    assert quiet("inputs=['daily']") == {}


def test_a_refused_file_is_listed_until_it_is_gone(tmp_path):
    settings = load("test", home=tmp_path)
    warehouse, path = Warehouse.of(settings), tmp_path / "bad.csv"
    path.touch()
    put(warehouse, FILES, {"path": str(path), "status": "refused", "note": "why"})
    assert refused_files(warehouse, settings) == [{"path": str(path), "note": "why"}]
    path.unlink()
    assert refused_files(warehouse, settings) == []
