"""The files of the installed package, for machines that do not have it."""

from pathlib import Path

import whyrec


def package_files() -> dict[Path, Path]:
    """By their path within the package. In a checkout, its subpackages are links."""
    package = Path(whyrec.__file__).parent
    found = sorted(package.rglob("*", recurse_symlinks=True))
    return {f.relative_to(package): f for f in found if f.is_file() and f.suffix != ".pyc"}
