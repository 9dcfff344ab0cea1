"""Writes the pages of docs/reference/ that follow from declarations. `make docs` runs it."""

import ast
import inspect
import json
from collections import Counter, defaultdict
from dataclasses import asdict, is_dataclass
from itertools import pairwise
from pathlib import Path

import click
import pyarrow as pa

from whyrec.cli import main
from whyrec.models.base import NamesFeatures, PicksSentences, Ranks, Rates, WritesSentences
from whyrec.models.zoo import MODELS, model_type
from whyrec.settings import Section, Settings
from whyrec.tables import TABLES

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
MARK = "<!-- `make docs` generates the rest. -->\n"
ABILITIES = {
    Rates: "rates",
    Ranks: "ranks",
    NamesFeatures: "names features",
    WritesSentences: "writes sentences",
    PicksSentences: "picks sentences",
}


def markdown(header, rows):
    lines = (f"| {' | '.join(row)} |\n" for row in rows)
    return f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|\n{''.join(lines)}"


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def type_name(kind):
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"({', '.join(field.name for field in kind)})"
    return str(kind).partition("[")[0].partition("<")[0]


def column_row(column):
    low, high = column.between or (None, None)
    kind = [
        type_name(column.type),
        column.nullable and "nullable",
        column.values and f"one of {', '.join(map(str, column.values))}",
        low is not None and (f"{low} or more" if high is None else f"{low} to {high}"),
    ]
    return [f"`{column.name}`", "; ".join(filter(None, kind)), column.comment]


def tables():
    """A column that several tables share is described under the first, and named in the rest."""
    home = {}
    for table in TABLES.values():
        key = f" Key: {quoted(table.key)}." if table.key else ""
        yield f"\n## {table.name}\n\n{table.comment}{key}\n"
        shared = defaultdict(list)
        for column in table.columns:
            shared[home.setdefault(column, table.name)].append(column)
        own = shared.pop(table.name, [])
        if shared:
            parts = (
                f"{quoted(column.name for column in columns)} as in [{name}](#{name})"
                for name, columns in shared.items()
            )
            yield f"\nShared columns: {'; '.join(parts)}.\n"
        if own:
            yield markdown(["Column", "Type", "Meaning"], map(column_row, own))


def setting_rows(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from setting_rows(type(field.default), f"{prefix}{name}.")
        elif not field.is_required():
            default = "" if field.default is None else f"`{json.dumps(field.default)}`"
            yield [f"`{prefix}{name}`", default, field.description]


def options_of(command):
    """Each option as `--help` shows it: its flag, and its help."""
    context = click.Context(command)
    return [each.get_help_record(context) for each in command.params if each.opts[0][0] == "-"]


def commands():
    """An option that most commands take is listed once, and the others with their command."""
    every = main.commands.values()
    takers = Counter(option for command in every for option in options_of(command))
    shared = [option for option, count in takers.items() if count > len(every) / 2]
    rows = []
    for command in every:
        usage = " ".join([command.name, *command.collect_usage_pieces(click.Context(command))[1:]])
        own = (f"`{flag}`: {text}" for flag, text in options_of(command) if takers[flag, text] == 1)
        rows.append([f"`{usage}`", "<br>".join([" ".join(command.help.split()), *own])])
    yield "\n## Commands\n" + markdown(["Command", "What it does"], rows)
    yield "\n## Shared options\n"
    yield markdown(["Option", "Meaning"], ([f"`{flag}`", text] for flag, text in shared))


def field_docs(config_type):
    """The string under each field of a config or of its bases, which only the source keeps."""
    docs = {}
    for base in filter(is_dataclass, reversed(config_type.__mro__)):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for statement, following in pairwise(definition.body):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docs[name] = " ".join(text.split())
    return {name: docs[name] for name in asdict(config_type()) if name in docs}


def assignments(values):
    """As `--set` takes them."""
    short = {key: float(f"{v:g}") if isinstance(v, float) else v for key, v in values.items()}
    return quoted(f"{key}={json.dumps(v, separators=',:')}" for key, v in short.items())


def model_rows():
    """A model whose config is, or extends, an earlier model's shows only what differs."""
    earlier = {}
    for name in MODELS:
        model = model_type(name)
        config = model.config_type
        defaults, paper = asdict(config()), config.PAPER
        like = None
        if base := next((each for each in config.__mro__ if each in earlier), None):
            like, inherited = f"As `{earlier[base]}`", asdict(base())
            defaults = {key: v for key, v in defaults.items() if inherited.get(key) != v}
        elif defaults:
            earlier[config] = name
        yield [
            f"`{name}`",
            ", ".join(words for ability, words in ABILITIES.items() if issubclass(model, ability)),
            f"`{model.goal}`",
            ", with ".join(filter(None, [like, assignments(defaults)])),
            like if like and paper == base.PAPER else assignments(paper),
        ]


def models(introduction):
    """Settings that the page's written introduction explains are not explained again."""
    meanings = defaultdict(dict)
    for name in MODELS:
        for setting, text in field_docs(model_type(name).config_type).items():
            if f"`{setting}`" not in introduction:
                meanings[setting].setdefault(text, name)
    rows = (
        [f"`{setting}`", f"`{name}`", text]
        for setting, texts in meanings.items()
        for text, name in texts.items()
    )
    yield "\n## Defaults\n"
    yield markdown(
        ["Model", "Abilities", "Tuned for", "Defaults", "`--preset paper`"], model_rows()
    )
    yield "\n## Other settings\n" + markdown(["Setting", "First used by", "Meaning"], rows)


def written(name):
    return (REFERENCE / name).read_text("utf-8").partition(MARK)[0]


def pages():
    """Each page with its written introduction kept and the rest made anew."""
    generated = {
        "commands.md": commands(),
        "models.md": models(written("models.md")),
        "settings.md": markdown(["Setting", "Default", "Meaning"], setting_rows()),
        "tables.md": tables(),
    }
    return {
        REFERENCE / name: written(name) + MARK + "".join(parts) for name, parts in generated.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
