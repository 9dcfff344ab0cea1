"""`search` and `similar` beside BM25 and TF-IDF.

Usage: python -m benchmarks.asking DATASET BUSINESSES, after `whyrec run` on Yelp's reviews alone.
BUSINESSES is the file of names and categories that was withheld, and is the truth.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from tabulate import tabulate

import whyrec

DISHES = {
    **dict.fromkeys(["pizza", "burger", "sushi", "sandwich", "steak", "seafood", "wings"], ""),
    **dict.fromkeys(["hot dog", "ramen", "coffee", "ice cream", "noodle", "salad", "crepe"], ""),
    **dict.fromkeys(["breakfast", "dim sum", "tapas", "bagel", "donut", "dessert", "soup"], ""),
    "taco": "mexican",
    "burrito": "mexican",
    "pho": "vietnamese",
    "pad thai": "thai",
    "gyros": "greek",
    "bbq": "barbeque",
    "pasta": "italian",
    "pancake": "breakfast",
    "falafel": "mediterranean|middle eastern",
}
"""A hit is right if its name or categories hold the dish, or the cuisine that is beside it."""
K = 5


def peers(texts):
    """Each peer's weights for a query's words, and its items as queries."""
    counter = CountVectorizer(stop_words="english", min_df=2)
    counts = counter.fit_transform(texts).astype(float)
    tfidf = TfidfTransformer().fit(counts)
    vectors, bm25, lengths = tfidf.transform(counts), counts.tocoo(copy=True), counts.sum(1).A1
    held = counts.getnnz(0)
    rarity = np.log(1 + (len(texts) - held + 0.5) / (held + 0.5))
    damping = 1.5 * (0.25 + 0.75 * lengths / lengths.mean())
    bm25.data = rarity[bm25.col] * bm25.data * 2.5 / (bm25.data + damping[bm25.row])
    asked = counter.transform([f"{dish} {dish}s" for dish in DISHES])
    yield "TF-IDF", tfidf.transform(asked) @ vectors.T, vectors @ vectors.T
    yield "BM25", asked @ bm25.T, counts @ bm25.T


def precisions(is_right, lists):
    """A list that is short loses its empty places."""
    return np.array([row[each].sum() / K for row, each in zip(is_right, lists, strict=True)])


def interval(gaps):
    return f"{gaps.mean():+.3f} ±{1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5:.3f}"


def main(name, businesses):
    dataset = whyrec.open(name)
    reviews = dataset.sql("SELECT item_id, coalesce(text, '') AS text FROM reviews")
    texts = reviews.groupby("item_id").text.agg(" ".join)
    ids = texts.index
    truth = pd.read_json(businesses, lines=True).set_index("business_id").loc[ids].fillna("")
    listing = (truth.name + " " + truth.categories).str.lower()
    serves = [
        listing.str.contains(rf"\b(?:{dish}|{other or dish})") for dish, other in DISHES.items()
    ]
    kinds = truth.categories.str.get_dummies(", ").to_numpy(float)
    is_right = np.array(serves), kinds @ kinds.T > 0

    similar = dataset.sql(f"SELECT * FROM similar_items WHERE rank <= {K}").groupby("item_id")
    found = [ids.get_indexer(dataset.search(dish, k=K).item_id) for dish in DISHES]
    nearest = similar.similar_item_id.agg(list).reindex(ids).map(lambda x: x if x == x else [])
    ours = list(map(precisions, is_right, (found, nearest.map(ids.get_indexer)), strict=True))
    table = [["whyrec", *(each.mean() for each in ours)]]
    for peer, searches, likeness in peers(texts):
        scores = searches.toarray(), likeness.toarray() - np.diag([np.inf] * len(ids))
        theirs = [
            precisions(r, np.argsort(-s)[:, :K]) for r, s in zip(is_right, scores, strict=True)
        ]
        gaps = (interval(a - b) for a, b in zip(ours, theirs, strict=True))
        table.append([peer, *(each.mean() for each in theirs), *gaps])
    headers = ["Precision at 5", "search", "similar", "search: our lead", "similar: our lead"]
    print(tabulate([row + [""] * (5 - len(row)) for row in table], headers, floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
