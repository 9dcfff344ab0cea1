"""What the author wrote, without the markup that sites and scrapers put around it."""

import re
from functools import lru_cache
from html import unescape
from html.entities import html5
from unicodedata import normalize

# Only the tags that HTML has: reviewers also write "<sales@example.com>" and "<3".
_BLOCKS = "br|p|div|li|ul|ol|tr|table|hr|h[1-6]|blockquote"
_INLINES = "a|b|i|u|em|strong|span|font|img|input|video|sup|sub|small|td|th|tbody|address"
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))*+\s*/?>"""
_BREAK = re.compile(rf"</?(?:{_BLOCKS}){_ATTRIBUTES}", re.IGNORECASE)
_TAG = re.compile(rf"</?(?:{_INLINES}){_ATTRIBUTES}", re.IGNORECASE)
_NEXT_CELL = re.compile(rf"<(?<=\S<)t[dh]{_ATTRIBUTES}", re.IGNORECASE)
_AMAZON_LINK = re.compile(r"\[\[(?:ASIN|VIDEOID):\w++ ?([^\[\]]*+)\]\]")
_SCRIPT_CALL = re.compile(r"showReview\(\d+, ?'\w+'\);?")
_ENTITY = re.compile(r"&(?:amp;)*+(?:#?\w{1,32};)?")
_SURROGATES = re.compile(r"(?:&(?:amp;)*+#(?:5[5-7]\d{3}|xd[\da-f]{3});){2,}", re.IGNORECASE)


def clean(text: str) -> str | None:
    """Decode entities and drop markup. Text with nothing left in it is None."""
    # Looking for a character is many times quicker than a search, and most texts have none.
    if "<" in text:
        text = _TAG.sub("", _NEXT_CELL.sub(" ", _BREAK.sub("\n", text)))
    if "[" in text:
        text = _AMAZON_LINK.sub(r"\1", text)
    if "(" in text and "showReview(" in text:
        text = _SCRIPT_CALL.sub("", text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: _character(match[0]), _SURROGATES.sub(_from_utf16, text))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    return normalize("NFC", text).strip() or None


def _from_utf16(entities: re.Match[str]) -> str:
    """Java and JavaScript escape an emoji as two entities, which mean nothing apart."""
    codes = re.findall(r"#(\w+)", entities[0].lower().replace("x", "0x"))
    return b"".join(int(code, 0).to_bytes(2) for code in codes).decode("utf-16-be", "replace")


@lru_cache(maxsize=4096)
def _character(entity: str) -> str:
    """Decode one entity, however often it was escaped. "R&B;" and "&notes;" are not entities."""
    name = entity[1:].replace("amp;", "")
    return unescape(f"&{name}") if name.startswith("#") or name in html5 else f"&{name}"
