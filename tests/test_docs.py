import re
import runpy
from dataclasses import fields
from pathlib import Path

from whyrec.cli import main
from whyrec.models.zoo import MODELS, model_type

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


def test_generated_pages_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert PAGES[path] == text, "run `make docs`"


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (path.parent / target).exists(), f"{path.name} links to {target}"


def test_every_command_and_model_setting_is_documented():
    manual = "".join(PAGES.values())
    settings = {field.name for name in MODELS for field in fields(model_type(name).config_type)}
    assert [name for name in [*main.commands, *MODELS, *settings] if f"`{name}" not in manual] == []
