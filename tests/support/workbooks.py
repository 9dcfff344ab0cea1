"""The least that makes an .xlsx file."""

from xml.sax.saxutils import escape

from tests.support.dumps import zipped

SCHEMAS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(sheets):
    """`sheets` has each sheet's rows by its name."""
    listed = (f'<sheet name="{name}" r:id="s{n}"/>' for n, name in enumerate(sheets))
    links = (link(f"s{n}", "worksheet", f"worksheets/{n}.xml") for n in range(len(sheets)))
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": element("Relationships", [link("w", "officeDocument", "xl/workbook.xml")]),
        "xl/_rels/workbook.xml.rels": element("Relationships", links),
        "xl/workbook.xml": f'<workbook xmlns:r="{SCHEMAS}">{element("sheets", listed)}</workbook>',
    }
    for number, rows in enumerate(sheets.values()):
        data = element("sheetData", (element("row", map(cell, row)) for row in rows))
        parts[f"xl/worksheets/{number}.xml"] = element("worksheet", [data])
    return zipped(parts)


def element(tag, children):
    return f"<{tag}>{''.join(children)}</{tag}>"


def link(name, kind, target):
    return f'<Relationship Id="{name}" Type="{SCHEMAS}/{kind}" Target="{target}"/>'


def cell(value):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c><v>{value}</v></c>"
