"""What a data engineer's own tools do to a workspace, and input that cannot be read."""

import json
import shutil

from tests.support.warehouses import lasting_rows, put
from tests.support.workspace import Workspace
from whyrec import sample, tables


def compact_vacuum_expire_and_annotate(warehouse):
    for table in filter(warehouse.exists, tables.TABLES.values()):
        put(warehouse, table, note="Checked by the platform team")
        delta = warehouse.open(table)
        delta.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
        delta.optimize.z_order([next(n for n in table.schema.names if n not in table.partition)])
        delta.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        delta.create_checkpoint()
        delta.cleanup_metadata()
        assert len([*warehouse.open(table).history()]) <= 2


def test_a_compacted_vacuumed_annotated_and_moved_workspace_runs_its_next_night(copy, tmp_path):
    listed, status = copy.json("recommend", sample.USER), copy.json("status")
    served = lasting_rows(copy.warehouse, tables.RECOMMENDATIONS)
    compact_vacuum_expire_and_annotate(copy.warehouse)
    moved = Workspace(copy.home.rename(tmp_path / "elsewhere"))
    shutil.rmtree(moved.home / "served")

    assert (moved.json("recommend", sample.USER), moved.json("status")) == (listed, status)
    assert moved.json("train", "--model=lexrank")["version"] == 1
    moved.json("tidy")
    assert lasting_rows(moved.warehouse, tables.RECOMMENDATIONS) == served

    sample.write_dump(moved.home / "landing", users=310)
    night = moved.json("run")
    assert night["ingest"][0]["added"] == night["extract"]["reviews read"] > 0
    assert (night["train"]["version"], night["score"]["status"]) == (2, "scored")


def test_a_dump_in_another_language_is_named_by_extract_status_and_the_report(copy):
    texts = [
        "La habitación estaba muy limpia y el personal fue amable.",
        "Das Zimmer war sehr laut.",
    ]
    foreign = [
        review | {"id": f"f{n}", "user": {"userId": f"f{n}"}, "title": "", "text": texts[n % 2]}
        for n, review in enumerate(sample.generate(users=300)[:12])
    ]
    (copy.home / "landing/abroad.json").write_text(json.dumps(foreign))
    copy.json("ingest")

    whole, file = copy.json("extract")["coverage"]

    total = len(copy.rows(tables.REVIEWS))
    assert whole.startswith(f"Opinions were found in {total - 12:,} of {total:,} reviews.")
    assert file.startswith(
        "abroad.json: 12 of 12 reviews could not be read. 12 of 12 sampled are not"
    )
    assert file in copy.call("status").stdout
    assert file in (copy.home / copy.json("report")["path"]).read_text()
