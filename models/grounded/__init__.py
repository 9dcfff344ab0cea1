"""`grounded`: counts and vectors of what reviews say, weighed by three small learnt blends."""

from whyrec.models.grounded.model import Grounded, GroundedConfig

__all__ = ["Grounded", "GroundedConfig"]
