"""The files of the installed package, for machines that do not have it."""

from importlib.resources import files
from pathlib import Path


def package_files() -> dict[Path, Path]:
    """By their path within the package. In a checkout, its subpackages are links."""
    package = Path(str(files("whyrec")))
    found = sorted(package.rglob("*", recurse_symlinks=True))
    return {f.relative_to(package): f for f in found if f.is_file() and f.suffix != ".pyc"}
