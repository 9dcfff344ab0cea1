"""File locks in the workspace. The system frees a killed process's locks."""

from filelock import FileLock

from whyrec.settings import Settings


def lock(settings: Settings, name: str) -> FileLock:
    """Makes a dataset's work of one name take turns. Its holder may take it again."""
    return FileLock(settings.home / "locks" / f"{settings.dataset}.{name}", is_singleton=True)
