"""Records from text with a field a line and a blank line between records."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from whyrec.jobs.ingest.formats.records import BadFileError, Record
from whyrec.jobs.ingest.formats.streams import Text, check_size


@dataclass(frozen=True)
class Blocks:
    """A dialect of text blocks."""

    field: re.Pattern[str]  # matches the start of a field's line, and captures its name
    mark: re.Pattern[str]  # found near the start of every such file
    closing: tuple[str, ...]  # a whole record has one of these fields
    prose: frozenset[str]  # the fields that may run on over several lines
    headings: frozenset[str] = frozenset()  # fields that hold for all the records below them

    def read(self, text: Text, file_name: str) -> Iterator[Record]:
        heading: Record = {}
        whole = True
        for block in self._blocks(text):
            if own := {name: block.pop(name) for name in self.headings & block.keys()}:
                heading = own
            if block.keys() - {""}:
                whole = self._is_whole(block)
                yield {"file name": file_name, **heading, **block}
        if not whole:
            raise BadFileError(f"it is cut short: its last record has no {self.closing[0]}")

    def _is_whole(self, names: Container[str]) -> bool:
        return any(name in names for name in self.closing)

    def _blocks(self, text: Text) -> Iterator[Record]:
        """A line that names no field continues prose. Any other is a stray, kept under ""."""
        block: dict[str, list[str]] = {}
        name, after_blank, start = "", False, 0
        for line in text:
            if match := self.field.match(line):
                name = match[1]
                if name in block or (after_blank and self._is_whole(block)):
                    yield _joined(block)
                    block, start = {}, text.characters_read
                block[name], after_blank = [line[match.end() :]], False
            else:
                after_blank = line.isspace()
                if name in self.prose or not after_blank:
                    block.setdefault(name if name in self.prose else "", []).append(line)
            check_size(text.characters_read - start)
        yield _joined(block)


def _joined(block: dict[str, list[str]]) -> Record:
    return {name: "".join(lines).strip() for name, lines in block.items()}
