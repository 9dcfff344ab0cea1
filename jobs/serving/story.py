"""One item's story: its pros and cons beside its rivals', who it suits, and what has changed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa

from whyrec.jobs.serving.catalogue import Profile
from whyrec.jobs.serving.overlap import distinct
from whyrec.jobs.serving.similar import Likeness
from whyrec.jobs.serving.wording import complaint, counted, occasion, praised
from whyrec.jobs.shared.claim import Claim

RIVALS, A_SIDE = 10, 5
MIN_REVIEWS, PLEASED = 3, 4.0
BEYOND_CHANCE = 2.33
"""Standard deviations."""
FACTS = ("destination", "categories", "brand", "price", "is_open", "reviews", "mean_rating")


class Storyteller:
    def __init__(self, likeness: Likeness) -> None:
        self.likeness, self.catalogue = likeness, likeness.catalogue

    def story(self, place: int) -> dict[str, Any]:
        (nearest,) = self.likeness.nearest([place], RIVALS, self.catalogue.is_offered)
        item, *rivals = self.catalogue.profiles([place, *nearest])
        suits = *self._audiences(place), *self._purposes(place)
        return {
            "item_id": item.item_id,
            "item_name": item.name,
            **self.catalogue.items.select(FACTS)[place : place + 1].to_pylist()[0],
            "pros": _points(item.praise, rivals),
            "cons": _points(item.faults, rivals),
            "suits": [{"explanation": each} for each in suits],
            "changes": self._listed("changes", place),
            "rivals": [{"item_id": each.item_id, "item_name": each.name} for each in rivals],
        }

    def _audiences(self, place: int) -> Iterator[str]:
        """Those who like it, and who choose it more often than they choose other items."""
        own = self._listed("audiences", place)
        for each in own:
            category, context, reviews = each["category"], each["context"], each["reviews"]
            trials = sum(other["reviews"] for other in own if other["category"] == category)
            share = self._shares[category, context]
            excess, deviation = reviews - trials * share, (trials * share * (1 - share)) ** 0.5
            is_pleased = reviews >= MIN_REVIEWS and each["mean_rating"] >= PLEASED
            if is_pleased and excess > BEYOND_CHANCE * deviation:
                yield (
                    f"Good {occasion(category, context)}: {reviews / trials:.0%} of its reviews, "
                    f"against {share:.0%} of all reviews, with {each['mean_rating']:.1f} stars."
                )

    def _purposes(self, place: int) -> Iterator[str]:
        for each in self._listed("terms", place):
            is_agreed = each["praising"] >= max(MIN_REVIEWS, 2 * each["faulting"])
            if is_agreed and each["term"].startswith("for "):
                yield f"Praised as good {each['term']} in {counted(each['praising'], 'review')}."

    def _listed(self, column: str, place: int) -> list[dict[str, Any]]:
        return self.catalogue.column(column)[place].as_py() or []

    @cached_property
    def _shares(self) -> dict[tuple[str, str], float]:
        """Each context's share of all the reviews that have its category."""
        rows = pa.Table.from_struct_array(self.catalogue.column("audiences").flatten())
        sums = rows.group_by(["category", "context"]).aggregate([("reviews", "sum")]).to_pylist()
        totals: Counter[str] = Counter()
        for row in sums:
            totals[row["category"]] += row["reviews_sum"]
        return {
            (r["category"], r["context"]): r["reviews_sum"] / totals[r["category"]] for r in sums
        }


def _points(claims: Iterable[Claim], rivals: list[Profile]) -> list[dict[str, Any]]:
    """The most salient first, and so much the sooner if few rivals share them."""
    sharing = Counter((c.feature, c.polarity) for rival in rivals for c in rival.claims)

    def merit(claim: Claim) -> float:
        return claim.salience * (1 - sharing[claim.feature, claim.polarity] / (2 * RIVALS))

    chosen = islice(distinct(sorted(claims, key=merit, reverse=True)), A_SIDE)
    return [_point(claim, sharing[claim.feature, claim.polarity], len(rivals)) for claim in chosen]


def _point(claim: Claim, sharing: int, rivals: int) -> dict[str, Any]:
    praise = f"{claim.agreeing} of {claim.mentioning} praise {praised(claim)}"
    said = f"{praise if claim.polarity > 0 else complaint(claim)}."
    verdict = "praised" if claim.polarity > 0 else "faulted"
    beside = f" Rivals {verdict} for the {claim.label}: {sharing} of {rivals}."
    counts = {name: getattr(claim, name) for name in ("feature", "agreeing", "mentioning")}
    return counts | {"rivals_sharing": sharing, "explanation": said + beside * bool(rivals)}
