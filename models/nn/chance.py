"""A hash that stands in for chance, so that a query's answer is the same in any batch."""

from collections.abc import Iterable

from torch import Tensor

PRIME = 2**31 - 1


def draws(keys: Iterable[Tensor]) -> Tensor:
    """Between 0 and 1, one for each combination of whole numbers. The keys are broadcast."""
    first, *rest = keys
    for key in rest:
        first = _mix(first + key)
    return (1 + first) / PRIME


def _mix(numbers: Tensor) -> Tensor:
    """Scrambles whole numbers into the range from 0 to PRIME, without overflow."""
    for multiplier in (1_597_334_677, 1_103_515_245, 741_103_597):
        numbers = (numbers ^ numbers >> 15) * multiplier % PRIME
    return numbers
