"""How much of a planted effect CAESAR and CAML recover, whole and with a part left out.

Usage: python -m benchmarks.effects [USERS]
"""

import sys

import numpy as np
from tabulate import tabulate

from tests.support import effects

PLAIN = {"min_tokens": 1, "consensus_weight": 0.0}
"""The planted sentences are short and certain."""


def measured(users, seed):
    contexts = effects.in_contexts(users, seed=seed)
    concepts = effects.with_shared_concepts(users, seed)
    fits = {
        "caesar": ("caesar", contexts, {}),
        "caesar, no contexts": ("caesar", effects.without_contexts(contexts), {}),
        "caesar, no supervision": ("caesar", contexts, {"attention_weight": 0.0}),
        "caesar, no rating loss": ("caesar", contexts, {"rating_weight": 0.0}),
        **{name: (name, concepts, PLAIN) for name in ("caml", "caml-c", "caml-g", "caml-r", "nrt")},
    }
    return {
        label: effects.recovered(name, examples, batch_size=64, **settings)
        for label, (name, examples, settings) in fits.items()
    }


def main(users="400"):
    corpora = [measured(int(users), seed) for seed in range(3)]
    rows = [
        (label, *np.array([each[label] for each in corpora], float).mean(0)) for label in corpora[0]
    ]
    print(tabulate(rows, ["", "rating effect", "planted feature named"], floatfmt=".2f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
