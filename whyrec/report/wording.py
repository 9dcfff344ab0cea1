"""Small phrases for the page."""

from datetime import date


def clip(text: object, length: int = 240) -> str:
    """A dump's text may be of any length."""
    whole = "" if text is None else str(text)
    return whole if len(whole) <= length else f"{whole[: length - 1]}…"


def counted(size: int, noun: str) -> str:
    return f"{size:,} {noun}{'s' * (size != 1)}"


def ago(day: date, today: date) -> str:
    days = (today - day).days
    if days >= 730:
        return f"{days // 365} years ago"
    return f"{counted(days, 'day')} ago" if days > 0 else "today"


def tail(path: str) -> str:
    """A file with its folder, which tells one feed from another."""
    return clip("/".join(path.rstrip("/").split("/")[-2:]), 120)
