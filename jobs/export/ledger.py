"""Where a dataset has been exported to, kept in `stage_state` for `forget`."""

from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

_EXPORTS = Table("exports", "Only a name in `stage_state`, with a part for each target.", (), ())


def remember(warehouse: Warehouse, target: str) -> None:
    State(warehouse).record(_EXPORTS, {}, target)


def exports(warehouse: Warehouse) -> list[str]:
    return sorted(State(warehouse).of(_EXPORTS))
