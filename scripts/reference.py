"""Writes the pages of docs/ that follow from declarations. `make docs` runs it."""

import json
from pathlib import Path

import pyarrow as pa

from whyrec.settings import Section, Settings
from whyrec.tables import TABLES

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- Below this line, `make docs` writes the page from the code. -->\n"


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def type_name(kind):
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    if pa.types.is_struct(kind):
        return f"({', '.join(field.name for field in kind)})"
    return str(kind).partition("[")[0].partition("<")[0]


def checks(column):
    low, high = column.between or (None, None)
    found = [
        not column.nullable and "not null",
        column.values and f"one of {', '.join(map(str, column.values))}",
        low is not None and (f"{low} or more" if high is None else f"{low} to {high}"),
    ]
    return "; ".join(filter(None, found))


def tables():
    for table in TABLES.values():
        key = f" Key: {', '.join(f'`{name}`' for name in table.key)}." if table.key else ""
        rows = [[f"`{c.name}`", type_name(c.type), c.comment, checks(c)] for c in table.columns]
        yield f"\n## {table.name}\n\n{table.comment}{key}\n\n"
        yield markdown(["column", "type", "meaning", "expected"], rows)


def setting_rows(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from setting_rows(type(field.default), f"{prefix}{name}.")
        elif not field.is_required():
            default = "" if field.default is None else f"`{json.dumps(field.default)}`"
            yield [f"`{prefix}{name}`", default, field.description]


def pages():
    """Each page with its written introduction kept and the rest made anew."""
    generated = {
        "tables.md": "".join(tables()),
        "settings.md": "\n" + markdown(["setting", "default", "meaning"], setting_rows()),
    }
    return {
        DOCS / name: (DOCS / name).read_text("utf-8").partition(MARK)[0] + MARK + text
        for name, text in generated.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
