"""`python -m whyrec.jobs.spark [--s3]` fetches Spark's jars, so that a later run needs no Maven."""

import sys

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.runtime.session import prepare_environment, required_jars

if __name__ == "__main__":
    try:
        prepare_environment()
        required_jars(with_s3="--s3" in sys.argv)
    except (WhyrecError, TemporaryError) as error:
        sys.exit(f"Error: {error}")
