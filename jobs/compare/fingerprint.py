"""A digest of the code behind one model's results, which no other model's code is part of."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from whyrec.models.base import Model, PicksSentences
from whyrec.snapshot import digest

SHARED = ("whyrec.jobs.reading", "whyrec.jobs.text.vectors", "whyrec.models.evaluation")
MODELS = "whyrec.models"


def fingerprint(kind: type[Model]) -> str:
    """Of the model's module, of those that feed and measure it, and of their imports in models/."""
    quotes = ["whyrec.jobs.quotes"] if issubclass(kind, PicksSentences) else []
    trees, waiting = {}, [kind.__module__, *SHARED, *quotes]
    while waiting:
        if (module := waiting.pop()) not in trees and (tree := _parse(module)):
            trees[module] = ast.dump(tree)  # without comments or layout
            waiting.extend(_imported(tree))
    return digest(sorted(trees.items()))


@cache
def _parse(module: str) -> ast.Module | None:
    """None for a name in a module, which an import does not tell from a module in a package."""
    try:
        spec = find_spec(module)
    except ModuleNotFoundError:
        return None
    return ast.parse(Path(spec.origin).read_bytes()) if spec and spec.origin else None


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (source := node.module or "").startswith(MODELS):
            yield source
            yield from (f"{source}.{each.name}" for each in node.names)
