"""Checks every stored claim of a champion against `mentions`, and times its answers.

Usage: python -m benchmarks.serving DATASET [MODEL], after `whyrec run`.
"""

import subprocess
import sys
import time
from statistics import median, quantiles

import duckdb
import mlflow
from tabulate import tabulate

from whyrec import tables
from whyrec.settings import load
from whyrec.storage.registry import Registry
from whyrec.storage.warehouse import Warehouse

REQUESTS = 300
# Written apart from the pipeline's own counting, and from the words that a reader sees.
AUDIT = r"""
WITH counting AS (
    SELECT * FROM reviews
    WHERE reviewed_at IS NULL OR reviewed_at < (SELECT any_value(as_of) FROM recommendations)
    QUALIFY user_id IS NULL OR reviewed_at IS NULL OR 1 = row_number() OVER (
        PARTITION BY user_id, item_id ORDER BY reviewed_at DESC NULLS LAST, review_id DESC)
), said AS (SELECT * FROM mentions JOIN counting USING (review_id)),
counts AS (
    SELECT item_id, feature, count(DISTINCT review_id) AS mentioning,
        count(DISTINCT review_id) FILTER (polarity > 0) AS praising,
        count(DISTINCT review_id) FILTER (polarity < 0) AS faulting
    FROM said GROUP BY ALL
), clauses AS (
    SELECT item_id, contains(part, 'complain about') AS is_fault, unnest(regexp_extract_all(
        part, '\d+ of \d+ (?:reviews (?:praise|complain about) )?the .+?(?:, |\. |\.$)')) AS clause
    FROM (SELECT item_id, unnest(split(explanation, 'Watch out')) AS part FROM recommendations)
), claims AS (
    SELECT item_id, is_fault, unnest(regexp_extract(
        clause, '(\d+) of (\d+) .*?the (.+?)(?:, |\. |\.$)', ['agreeing', 'of', 'feature']))
    FROM clauses
), quotes AS (SELECT item_id, unnest(evidence, recursive := true) FROM recommendations)
SELECT
    (SELECT count(*) FROM recommendations) AS rows,
    (SELECT count(*) FROM claims) AS claims,
    (SELECT count(*) FROM claims LEFT JOIN counts USING (item_id, feature) WHERE NOT coalesce(
        agreeing::int = if(is_fault, faulting, praising) AND "of"::int = mentioning
        AND agreeing::int >= 3 AND 3 * agreeing::int >= 2 * mentioning, false)) AS "false claims",
    (SELECT count(*) FROM quotes) AS quotes,
    (SELECT count(*) FROM quotes ANTI JOIN said
        USING (item_id, review_id, feature, polarity, sentence)) AS "false quotes",
    (SELECT avg((len(evidence) > 0)::int) FROM recommendations SEMI JOIN (
        SELECT item_id FROM counting GROUP BY 1 HAVING count(*) >= 10) USING (item_id)
    ) AS "share with a claim, of rows whose item has 10 reviews"
"""


def audit(warehouse, model):
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    database.register("recommendations", warehouse.read(tables.RECOMMENDATIONS, model=[model]))
    for table in (tables.REVIEWS, tables.MENTIONS):
        database.register(table.name, warehouse.read(table))
    return database.sql(AUDIT).df().to_dict("records")[0]


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def main(dataset, model="grounded"):
    settings = load(dataset)
    warehouse = Warehouse.of(settings)
    found = audit(warehouse, model)
    users = warehouse.read(tables.RECOMMENDATIONS, ["user_id"]).to_pandas().drop_duplicates()
    users = users.sample(REQUESTS, replace=True, random_state=0).reset_index(drop=True)

    Registry(settings)
    loaded = mlflow.pyfunc.load_model(f"models:/{dataset}-{model}@champion")
    warm = [1000 * seconds(loaded.predict, users[at : at + 1]) for at in range(REQUESTS)]
    command = [sys.executable, "-m", "whyrec", "recommend", "--dataset", dataset, "--model", model]
    cold = [
        seconds(subprocess.run, [*command, "--", user], check=True, capture_output=True)
        for user in users.user_id[:3]
    ]
    found |= {
        "items": len(warehouse.read(tables.ITEM_PROFILES, ["item_id"])),
        "a loaded model's list, median ms": median(warm),
        "a loaded model's list, 95th percentile ms": quantiles(warm, n=20)[-1],
        "whyrec recommend, median s": median(cold),
    }
    print(tabulate(found.items(), floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
