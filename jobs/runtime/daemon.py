"""On one machine, the process that Spark forks its Python workers from."""

import sys
from runpy import run_module

from whyrec.collector import collect_seldom

if __name__ == "__main__":
    collect_seldom()
    # Spark puts its zipped sources first, and every worker would compile them anew.
    sys.path[:] = [each for each in sys.path if not each.endswith((".zip", ".jar"))]
    run_module("pyspark.daemon", run_name="__main__")
