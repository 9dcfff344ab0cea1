"""Which of a corpus's features mean one thing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from whyrec.jobs.text.feature_names import normalise
from whyrec.jobs.text.meanings import meanings, unit

COMPARED, OPINIONS = 1000, 1000
MIN_MENTIONS = 10
SAME_MEANING, SAME_OPINIONS, BOTH = 0.7, 0.3, 1.3
"""The least cosines of two features' meanings, of their opinions, and of the two added up."""
SAME_ITEMS = 0.25
"""The most by which the item may foretell which of two synonyms its reviews use."""
USUAL = (
    "service,staff,customer service,wait staff,server,waiter,waitress,bartender,host,hostess,"
    "employee,worker,people,personnel,team,receptionist,reception staff,front desk staff,"
    "hotel staff,staff member,hospitality,cashier",
    "atmosphere,ambience,vibe,environment,setting",
    "decor,interior,decoration",
    "price,cost,value,value for money,price point,money",
    "portion,portion size,serving,serving size",
    "wait,wait time,line,waited,queue,waiting",
    "wifi,internet,internet access,wireless,wireless internet,internet connection",
    "food,food quality,cuisine",
    "flavor,taste,flavour",
    "sound,tone,sound quality",
    "quality,build quality,construction",
    "selection,variety",
)
"""Synonyms in any review, of which many are too far apart as words to be learnt."""


def groups(
    opinions: Mapping[str, Counter[str]],
    items: Mapping[str, Counter[str]],
    given: Iterable[Sequence[str]],
) -> dict[str, str]:
    """The name of each grouped feature's group, which is its most mentioned member.

    `opinions` and `items` count each feature's mentions. `given` groups win over all others.
    """
    own = [[normalise(each) or each for each in group] for group in given]
    fixed = {feature: tuple(group) for group in own for feature in group}
    for usual in USUAL:
        members = tuple(each for each in usual.split(",") if each not in fixed)
        fixed |= dict.fromkeys(members, members)
    sizes = Counter({feature: said.total() for feature, said in opinions.items()})
    names = {each: max(members, key=sizes.__getitem__) for each, members in fixed.items()}
    closed = {feature for group in own for feature in group}
    for feature, commoner in _synonyms(sizes, opinions, items):
        if feature not in names and commoner not in closed:
            names[feature] = names.setdefault(commoner, commoner)
    return names


def compared(sizes: Counter[str]) -> list[str]:
    """The features that are common enough to be compared, the commonest first."""
    ranked = sorted(sizes, key=lambda feature: (-sizes[feature], feature))
    return [feature for feature in ranked[:COMPARED] if sizes[feature] >= MIN_MENTIONS]


def _synonyms(
    sizes: Counter[str], opinions: Mapping[str, Counter[str]], items: Mapping[str, Counter[str]]
) -> Iterator[tuple[str, str]]:
    """Beef and pork are alike in meaning and in opinions too, but are said of different items."""
    features = compared(sizes)
    meant, said = meanings(features), _particular_opinions([opinions[each] for each in features])
    meant, said = meant @ meant.T, said @ said.T
    is_alike = (meant >= SAME_MEANING) & (said >= SAME_OPINIONS) & (meant + said >= BOTH)
    for row, column in np.argwhere(np.tril(is_alike, -1)):
        feature, commoner = features[row], features[column]
        is_narrower = set(feature.split()) & set(commoner.split()) and meant[row, column] < 0.9
        is_contrasted = f"{feature} and {commoner}" in sizes or f"{commoner} and {feature}" in sizes
        if (
            not (is_narrower or is_contrasted)
            and _told_by_item(items[feature], items[commoner]) <= SAME_ITEMS
        ):
            yield feature, commoner


def _particular_opinions(said: Sequence[Counter[str]]) -> np.ndarray:
    """For each feature, the opinions that it draws more than others do."""
    totals: Counter[str] = Counter()
    for each in said:
        totals.update(each)
    common = sorted(totals, key=lambda opinion: (-totals[opinion], opinion))[:OPINIONS]
    counts = np.reshape([[each[o] for o in common] for each in said], (len(said), len(common)))
    expected = counts.sum(1, keepdims=True) * counts.sum(0) / max(counts.sum(), 1)
    return unit(np.sqrt(counts) * np.log((counts + 1) / (expected + 1)).clip(0))


def _told_by_item(one: Counter[str], other: Counter[str]) -> float:
    """0 if two reviews of one item differ in their choice as often as any two do; 1 if never."""
    sizes = np.array([(one[item], other[item]) for item in one | other]).reshape(-1, 2)
    sizes = sizes[sizes.sum(1) > 1]
    if len(sizes) < 3:
        return 1.0
    both = sizes.sum(1)
    share = one.total() / (one.total() + other.total())
    mixed = (sizes.prod(1) / (both - 1)).sum() / both.sum()
    return float(1 - mixed / (share * (1 - share)))
