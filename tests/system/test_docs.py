import re
import runpy
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest

from whyrec.cli import main
from whyrec.models.zoo import MODELS, model_type

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = {path: path.read_text("utf-8") for path in [README, *ROOT.glob("docs/**/*.md")]}


def prose(text):
    """A page without its code blocks, whose comments would pass for headings."""
    return re.sub(r"^ *```.*?^ *```", "", text, flags=re.DOTALL | re.MULTILINE)


def anchors(text):
    """The anchors that GitHub gives a page's headings. It numbers those that repeat."""
    headings = re.findall(r"^#+ (.+)", prose(text), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links(path, text):
    """The file and the anchor of each link or image that stays in the repository."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(text)):
        file, _, anchor = target.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def dead_links(pages):
    return [
        f"{path.name} links to {file.name}#{anchor}"
        for path, text in pages.items()
        for file, anchor in links(path, text)
        if not file.exists() or (anchor and anchor not in anchors(pages.get(file, "")))
    ]


def test_generated_pages_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert PAGES[path] == text, "run `make docs`"


def test_links_lead_somewhere():
    assert dead_links(PAGES) == []


@pytest.mark.parametrize(
    ("target", "is_dead"),
    [
        ("#camls-ablations", False),
        ("README.md#camls-ablations-1", False),
        ("#caml", True),
        ("README.md#caml", True),
        ("#a-comment", True),
        ("missing.md", True),
    ],
)
def test_an_anchor_must_be_a_whole_heading(target, is_dead):
    page = f"## CAML's ablations\n## CAML's ablations\n```sh\n# a comment\n```\n[link]({target})"
    assert bool(dead_links({README: page})) == is_dead


def test_the_readme_links_to_every_page():
    assert PAGES.keys() - {file for file, _ in links(README, PAGES[README])} <= {README}


def test_every_command_and_model_setting_is_documented():
    manual = "".join(PAGES.values())
    assert [name for name in [*main.commands, *MODELS] if f"`{name}" not in manual] == []
    # The table of defaults has `name=value`, so a name that stands alone is being explained.
    page = PAGES[ROOT / "docs/reference/models.md"]
    settings = {field.name for name in MODELS for field in fields(model_type(name).config_type)}
    assert {name for name in settings if f"`{name}`" not in page} == set()
