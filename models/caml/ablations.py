"""The paper's variants that leave a part out. CAML-R, which writes nothing, is CAML's base."""

from dataclasses import dataclass

from whyrec.models.caml.config import CamlConfig
from whyrec.models.caml.model import Caml


@dataclass(frozen=True)
class CamlGConfig(CamlConfig):
    rating_weight: float = 0.0


@dataclass(frozen=True)
class CamlCConfig(CamlConfig):
    use_concepts: bool = False


class CamlG(Caml):
    """The variant without the rating loss. Its ratings are those of its baseline."""

    config_type = CamlGConfig


class CamlC(Caml):
    """The variant without concepts."""

    config_type = CamlCConfig
