"""How much of a planted effect CAESAR and CAML recover, whole and with a part left out.

Usage: python -m benchmarks.effects [USERS]
"""

import sys

from tabulate import tabulate

from tests.support import effects


def main(users="1000"):
    contexts, concepts = effects.in_contexts(int(users)), effects.with_shared_concepts(int(users))
    fits = {
        "caesar": ("caesar", contexts, {}),
        "caesar, no contexts": ("caesar", effects.without_contexts(contexts), {}),
        "caesar, no supervision": ("caesar", contexts, {"attention_weight": 0.0}),
        "caesar, no rating loss": ("caesar", contexts, {"rating_weight": 0.0}),
        **{name: (name, concepts, {}) for name in ("caml", "caml-c", "caml-g", "caml-r", "nrt")},
    }
    rows = [
        (label, *effects.recovered(name, examples, **settings))
        for label, (name, examples, settings) in fits.items()
    ]
    print(tabulate(rows, ["", "rating effect", "planted feature named"], floatfmt=".2f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
