"""Recounts stored explanations from their words, with none of the pipeline's own counting."""

import re
from collections import Counter, defaultdict
from itertools import combinations

COUNTS = re.compile(r"\((\d+) of (?:the )?(\d+)[^()]*\)|Watch out: (\d+) of (\d+)")
WROTE = re.compile(r"You (liked|complained about) the ")
RATED = re.compile(
    r"You gave ([\d.]+) stars? to .*?, also (praised for its|listed under|in) (.+?)"
    r"\. (?:Reviewers|Listed|Good) "
)
ALIKE = [
    set(words.split(","))
    for words in (
        "service,staff,server,waiter,waitress,wait staff,customer service,owner,people,employee",
        "food,meal,dish,flavor,taste,quality,food quality,ingredient",
        "atmosphere,ambience,vibe,decor,interior,environment",
        "price,value,cost",
        "menu,selection,variety,option",
        "portion,portion size,serving",
        "location,area",
    )
]
GENERIC = set().union(*ALIKE)
"""Praise that could be given to any restaurant."""


def audit(dataset, model="grounded"):
    def rows(query):
        return dataset.sql(query).to_dict("records")

    facts = Facts(rows)
    served = rows(f"SELECT * FROM recommendations WHERE model = '{model}'")
    found = Counter()
    for row in served:
        found.update(facts.judge(row))
    shares = {
        "rows with a claim": "rows",
        "rows that say a thing twice": "rows",
        "generic praise": "praise",
        "linked rows of users with 3 reviews": "rows of users with 3 reviews",
    }
    counts = ("rows", "claims", "false claims", "quotes", "false quotes", "links", "false links")
    return {name: found[name] for name in (*counts, "contradictions")} | {
        f"share of {name}": found[name] / max(found[whole], 1) for name, whole in shares.items()
    }


class Facts:
    def __init__(self, rows):
        counted = """(
            SELECT *, row_number() OVER (PARTITION BY user_id, item_id
                ORDER BY reviewed_at DESC NULLS LAST, review_id DESC) AS place
            FROM reviews
            WHERE reviewed_at IS NULL OR reviewed_at < (SELECT max(as_of) FROM item_profiles)
        ) AS r WHERE place = 1 OR user_id IS NULL OR reviewed_at IS NULL"""
        columns = "review_id, user_id, item_id, rating, CAST(reviewed_at AS DATE) AS day"
        self.reviews = {r["review_id"]: r for r in rows(f"SELECT {columns} FROM {counted}")}
        self.written = Counter(each["user_id"] for each in self.reviews.values())
        self.stars = {(r["user_id"], r["item_id"], r["rating"]) for r in self.reviews.values()}
        self.said, self.wrote, self.sentences = defaultdict(set), defaultdict(set), set()
        for m in rows("SELECT review_id, feature, polarity, sentence FROM mentions"):
            if review := self.reviews.get(m["review_id"]):
                self.said[review["item_id"], m["feature"]].add((m["review_id"], m["polarity"]))
                self.wrote[review["user_id"], review["item_id"], m["polarity"]].add(m["feature"])
                self.sentences.add(tuple(m.values()))
        profiles = rows("SELECT item_id, categories, destination, claims FROM item_profiles")
        self.listings = {
            p["item_id"]: [*(p["categories"] or ()), p["destination"]] for p in profiles
        }
        self.claims = {(p["item_id"], c["feature"]): c for p in profiles for c in p["claims"]}

    def judge(self, row):
        item = row["item_id"]
        sides = {quote["feature"]: quote["polarity"] for quote in row["evidence"]}
        counts = [
            tuple(map(int, filter(None, each))) for each in COUNTS.findall(row["explanation"])
        ]
        recounted = [self._recount(item, *claim) for claim in sides.items()]
        alike = [(sides[a], sides[b]) for a, b in combinations(sides, 2) if _are_alike(a, b)]
        is_regular, is_linked = (
            self.written[row["user_id"]] >= 3,
            isinstance(row["linked_item_id"], str),
        )
        is_true = is_linked and self._is_true_link(row, sides)
        return {
            "rows": 1,
            "claims": len(counts),
            "false claims": (Counter(counts) - Counter(recounted)).total(),
            "quotes": len(row["evidence"]),
            "false quotes": sum(not self._is_true_quote(item, each) for each in row["evidence"]),
            "links": is_linked,
            "false links": is_linked and not is_true,
            "rows with a claim": bool(sides),
            "rows that say a thing twice": any(a == b for a, b in alike),
            "contradictions": any(a != b for a, b in alike),
            "praise": sum(side > 0 for side in sides.values()),
            "generic praise": sum(side > 0 and each in GENERIC for each, side in sides.items()),
            "rows of users with 3 reviews": is_regular,
            "linked rows of users with 3 reviews": is_regular and is_true,
        }

    def _recount(self, item, feature, side):
        said = set().union(*(self.said[item, f] for f in self.claims[item, feature]["counted"]))
        agreeing, mentioning = sum(s == side for _, s in said), len({review for review, _ in said})
        return (agreeing, mentioning) if agreeing >= 3 and 3 * agreeing >= 2 * mentioning else None

    def _is_true_quote(self, item, quote):
        review = self.reviews[quote["review_id"]]
        return (review["item_id"], review["day"]) == (item, quote["reviewed_on"]) and any(
            (quote["review_id"], feature, quote["polarity"], quote["sentence"]) in self.sentences
            for feature in self.claims[item, quote["feature"]]["counted"]
        )

    def _is_true_link(self, row, sides):
        user, item, earlier = row["user_id"], row["item_id"], row["linked_item_id"]
        praised = [self.claims[item, feature] for feature, side in sides.items() if side > 0]
        if wrote := WROTE.search(row["explanation"]):
            own = self.wrote[user, earlier, 1 if wrote[1] == "liked" else -1]
            return any(own & {claim["feature"], *claim["counted"]} for claim in praised)
        stars, way, what = RATED.search(row["explanation"]).groups()
        if way != "praised for its":
            is_shared = what in self.listings[item] and what in self.listings[earlier]
        else:
            theirs = (
                self.claims.get((earlier, c["feature"])) for c in praised if c["label"] == what
            )
            is_shared = any(claim and claim["polarity"] > 0 for claim in theirs)
        return is_shared and (user, earlier, float(stars)) in self.stars


def _are_alike(one, other):
    return set(one.split()) & set(other.split()) or any({one, other} <= each for each in ALIKE)
