"""Recommendations that say why."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whyrec.api.dataset import Dataset

# Libraries read these when they are first imported.
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # it would spoil --json
# PyTorch's idle threads spin for long, which slows it many times over beside any other busy task.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
# It also gets new memory from the system for each large tensor, which is slow in small pages.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# PySpark warns of pandas 3 on import, but whyrec hands it only Arrow.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
# It also takes a program without a file, as under `python -c`, for its own doctests, and exits.
vars(sys.modules["__main__"]).setdefault("__file__", None)


def open(
    dataset: str | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    model: str | None = None,
    overrides: Sequence[str] = (),
) -> "Dataset":
    """A dataset of the workspace at `home`, which by default is found as the command finds it.

    `overrides` are settings as `--set` takes them, such as `["score.k=5"]`.
    """
    from whyrec.api.dataset import Dataset
    from whyrec.settings import load

    folder = Path(home).expanduser().resolve() if home else None
    return Dataset(load(dataset, home=folder, overrides=overrides), model)
