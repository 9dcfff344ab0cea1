"""Whether the code has changed since a result was made. Each result is stored with one of these.

A fingerprint covers what some modules compute: their statements, and those of all that they import
from `jobs` and `models`. Comments, docstrings, layout and a statement's file are no part of it.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from whyrec.storage.snapshot import digest

COMPUTING = ("whyrec.jobs.", "whyrec.models.")
# These only start Spark or name other modules. A model is covered through its class.
PLUMBING = ("whyrec.jobs.runtime", "whyrec.models.zoo", __name__)


def extraction() -> str:
    return _fingerprint("whyrec.jobs.extract.workers")


def features() -> str:
    return _fingerprint("whyrec.jobs.features.stage")


def training(model: type) -> str:
    return _fingerprint("whyrec.jobs.train.stage", model.__module__)


def comparing(model: type) -> str:
    return _fingerprint("whyrec.jobs.compare.study", model.__module__)


def profiling() -> str:
    return _fingerprint("whyrec.jobs.score.profiles")


def scoring(model: type) -> str:
    return _fingerprint("whyrec.jobs.score.stage", model.__module__)


class Source(NamedTuple):
    statements: set[str]
    imports: set[str]


def sources(*modules: str) -> dict[str, Source]:
    """The modules, and all of ours that they reach."""
    found: dict[str, Source] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found[module] = _read(module)
            waiting += found[module].imports
    return found


def _fingerprint(*modules: str) -> str:
    return digest(sorted({text for each in sources(*modules).values() for text in each.statements}))


@cache
def _read(module: str) -> Source:
    """Once a process, so that a later edit is not taken for the code that is running."""
    if not (spec := find_spec(module)) or not spec.origin:
        raise ModuleNotFoundError(module)
    path, essence = Path(spec.origin), _Essence()
    tree = essence.visit(ast.parse(path.read_bytes()))
    statements = {*map(ast.unparse, tree.body), *_data_files(tree, path)}
    return Source(statements, {name for name in essence.imports if not name.startswith(PLUMBING)})


class _Essence(ast.NodeTransformer):
    """Takes out docstrings and our own imports, of which it notes those that compute."""

    def __init__(self) -> None:
        self.imports: set[str] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.AST]:
        module = node.module or ""
        if not module.startswith("whyrec"):
            return [ast.ImportFrom(module, [name], 0) for name in node.names]
        if f"{module}.".startswith(COMPUTING):
            self.imports |= {_defining(module, each.name) for each in node.names}
        return []


def _defining(module: str, name: str) -> str:
    """The module that `from module import name` draws on: a package may hold one of that name."""
    is_package = (spec := find_spec(module)) and spec.submodule_search_locations
    return f"{module}.{name}" if is_package and find_spec(f"{module}.{name}") else module


def _data_files(tree: ast.AST, path: Path) -> Iterator[str]:
    """A hash of each file that a module opens as `Path(__file__).with_name(...)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(attr="with_name"), [ast.Constant(str(name))]):
                yield hashlib.sha256(path.with_name(name).read_bytes()).hexdigest()
