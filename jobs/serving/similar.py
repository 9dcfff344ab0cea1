"""The items that are most like one, and in what way."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from whyrec.jobs.serving.catalogue import Catalogue, Profile
from whyrec.jobs.serving.hits import hits, indexed
from whyrec.jobs.serving.overlap import distinct
from whyrec.jobs.serving.wording import counts, explain, joined, standing
from whyrec.jobs.text.meanings import meanings, unit

SHARED = 3
ROWS_A_BLOCK = 128


class Likeness:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    @cached_property
    def vectors(self) -> np.ndarray:
        lists = indexed(self.catalogue, "vector")
        return unit(lists.flatten().to_numpy().reshape(len(lists), -1))

    def about(self, phrase: str, places: np.ndarray) -> np.ndarray:
        """The cosine of a phrase with the half of each item's vector that holds meanings."""
        (meant,) = meanings([phrase])
        return np.asarray(self.vectors[places, : len(meant)] @ meant * 2**0.5)

    def nearest(self, places: Sequence[int], k: int, passing: np.ndarray) -> list[dict[int, float]]:
        """For each place, the likeliest others and their scores, without its own chain."""
        chain, found = self.catalogue.chain, []
        sureness = 1 - 1 / (self.catalogue.items["reviews"].to_numpy().astype(np.float32) + 2)
        worth = sureness * passing
        for start in range(0, len(places), ROWS_A_BLOCK):
            block = list(places[start : start + ROWS_A_BLOCK])
            for place, scores in zip(block, self.vectors[block] @ self.vectors.T, strict=True):
                scores *= worth
                scores[chain == chain[place]] = 0
                best = self.catalogue.top(scores, k, above=0)
                found.append({each: float(scores[each]) for each in best})
        return found

    def similar(self, places: Sequence[int], k: int, passing: np.ndarray) -> list[pa.Table]:
        found = self.nearest(places, k, passing)
        self.catalogue.profiles([*places, *(place for each in found for place in each)])
        return [
            hits(
                (other, scores[place], *self._way(item, other))
                for place, other in zip(scores, self.catalogue.profiles(list(scores)), strict=True)
            )
            for item, scores in zip(self.catalogue.profiles(places), found, strict=True)
        ]

    def _way(self, item: Profile, other: Profile) -> tuple[str, list[str]]:
        """What both are listed under and praised for; or else, what the other is praised for."""
        theirs = {claim.feature for claim in item.praise}
        shared = list(
            islice(distinct(c for f, c in other.particular.items() if f in theirs), SHARED)
        )
        kinds = [
            c for c in self.catalogue.telling(other.categories) if c in (item.categories or ())
        ]
        sentences = [f"Both are listed under {joined(kinds[:2])}."] if kinds else []
        if shared:
            shared = [claim._replace(opinions=()) for claim in shared]  # they are said of one only
            sentences += [f"Both are praised for {counts(shared, 'here, ')}.", standing(other)]
            return " ".join(sentences), [claim.feature for claim in shared]
        own = list(islice(distinct(other.particular.values()), SHARED))
        sentences.append(explain(own, {}, other) if own or not kinds else standing(other))
        return " ".join(sentences), [claim.feature for claim in own]
