"""Checks a champion's stored explanations against `mentions` and `reviews`, from their words.

Usage: python -m benchmarks.reasons DATASET, after `whyrec run`.
"""

import sys

from tabulate import tabulate

import whyrec
from tests.support.audit import audit

if __name__ == "__main__":
    print(tabulate(audit(whyrec.open(sys.argv[1])).items(), floatfmt=".4f"))
