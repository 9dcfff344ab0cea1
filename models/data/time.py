"""How old reviews are. The present is the data's own: a dump may have ended years ago."""

from torch import Tensor


def present(days: Tensor) -> Tensor:
    """About the latest day, which a few stray dates cannot move. 0 if all are undated."""
    dated = days[~days.isnan()]
    return (
        dated.kthvalue(len(dated) - len(dated) // 1000).values if len(dated) else days.new_zeros(())
    )


def ages(days: Tensor, now: Tensor) -> Tensor:
    """In days. An undated review counts as a year old."""
    return (now - days).clamp(min=0).nan_to_num(365)
