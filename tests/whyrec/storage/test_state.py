import json

import pytest

from tests.support.warehouses import put
from whyrec.settings import load
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import EXAMPLES, RECOMMENDATIONS, REVIEWS, STAGE_STATE


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse.of(load("test", home=tmp_path))


def test_after_a_crash_the_old_basis_still_serves_but_is_not_trusted(warehouse):
    state, old = State(warehouse), {"version": 1}
    state.record(RECOMMENDATIONS, old, "bias")
    assert state.is_made_from(RECOMMENDATIONS, old, "bias")

    with pytest.raises(KeyboardInterrupt), state.making(RECOMMENDATIONS, {"version": 2}, "bias"):
        raise KeyboardInterrupt

    assert state.basis(RECOMMENDATIONS, "bias") == old
    assert not state.is_made_from(RECOMMENDATIONS, old, "bias")


def test_commit_notes_move_to_the_table_and_other_tools_notes_are_passed_over(warehouse):
    notes = [{"name": name, "content": content} for name, content in ("a1", "b1", "a2", "c1")]
    for note in [*map(json.dumps, [*notes, {"withdrawn": ["b"]}, {"name": "x"}, [7]]), "nightly"]:
        put(warehouse, EXAMPLES, note=note)
    state = State(warehouse)
    before = state.of(EXAMPLES)
    assert {part: entry.basis["content"] for part, entry in before.items()} == {"a": "2", "c": "1"}
    assert not warehouse.exists(STAGE_STATE)

    state.withdraw(RECOMMENDATIONS, "unknown")

    assert len(warehouse.read(STAGE_STATE)) == 2
    assert state.of(EXAMPLES) == before


def test_a_table_counts_as_unchanged_only_while_its_log_shows_it(warehouse):
    for review in "ab":
        put(warehouse, REVIEWS, {"review_id": review})
    warehouse.open(REVIEWS).optimize.compact()
    assert [warehouse.is_unchanged(REVIEWS, since) for since in (1, 2, 3, 4)] == [0, 1, 1, 0]

    expiring = warehouse.open(REVIEWS)
    expiring.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    expiring.create_checkpoint()
    expiring.cleanup_metadata()
    assert not warehouse.is_unchanged(REVIEWS, 1)
