"""A CSV or xlsx file as rows of text."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from zipfile import ZipFile

from app.services.core.errors import Invalid
from app.services.imports import archives
from app.services.imports.rosters.cell_formats import shown

MAX_BYTES = 20 * 2**20
MAX_ROWS = 100_000
_MAX_XLSX_BYTES = 100 * 2**20
_MAX_COLUMNS = 1000
# One shared string can fill any number of cells, and one far cell makes a row of thousands.
_MAX_CHARACTERS, _MAX_CELLS = 30_000_000, 20_000_000
# openpyxl builds a row, a shared string or any other part in memory, at some 100 bytes a tag.
_MAX_TAGS, _STREAMED = 300_000, re.compile(rb"<(?:\w+:)?(?:row|si)[ >]")
# Python has these codecs, but no file is saved in them. Some are very slow, or give broken text.
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined"}
Rows = Iterator[tuple[int, list[str]]]


def refusal(why: str) -> Invalid:
    return Invalid("bad_roster", why, field="roster")


def readings(data: bytes, encoding: str) -> Iterator[Rows]:
    """Each sheet, or the text split by each delimiter: its filled rows, with their numbers."""
    if len(data) > MAX_BYTES:
        raise refusal(f"it is over {MAX_BYTES // 2**20} MB.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise refusal("it is an old .xls file, or has a password. Save it as .xlsx or CSV.")
    is_workbook = data.startswith(b"PK\x03\x04")
    return map(_filled, _sheets(data) if is_workbook else _dialects(data, encoding))


def _filled(rows: Iterable[list[str]]) -> Rows:
    characters = places = 0
    for number, row in enumerate(rows, 1):
        characters, places = characters + sum(map(len, row)), places + len(row)
        if characters > _MAX_CHARACTERS or places > _MAX_CELLS:
            raise refusal(f"it holds over {_MAX_CHARACTERS:,} characters or {_MAX_CELLS:,} cells.")
        if number > 2**20:
            raise too_many_rows()
        if any(row[_MAX_COLUMNS:]):
            raise refusal(f"row {number} has over {_MAX_COLUMNS:,} columns.")
        if any(cells := [cell.strip() for cell in row[:_MAX_COLUMNS]]):
            yield number, cells


def too_many_rows() -> Invalid:
    return refusal(f"it has over {MAX_ROWS:,} rows.")


def _dialects(data: bytes, encoding: str) -> Iterator[Iterable[list[str]]]:
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError:
        text = "\0"
    except (LookupError, ValueError):
        raise refusal(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    if "\0" in text:
        raise refusal(f"it is not {encoding} text. Save it as 'CSV UTF-8', or name its encoding.")
    for delimiter in ",;\t|":
        yield _csv_rows(text, delimiter)


def _csv_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise refusal(f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _sheets(data: bytes) -> Iterator[Iterable[list[str]]]:
    from openpyxl import load_workbook  # not at the top, where it would slow every start

    archive = archives.open_zip(io.BytesIO(data), "roster")
    if archives.expanded_size(archive) > _MAX_XLSX_BYTES:
        raise refusal(f"it would expand to over {_MAX_XLSX_BYTES // 2**20} MB.")
    with suppress(*archives.ZIP_ERRORS):  # openpyxl meets it again
        for name in archive.namelist():
            _require_small_parts(archive, name)
    try:
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception:  # openpyxl lets through whatever its parsers raise
        raise refusal("it cannot be read as .xlsx. Save it as .xlsx or CSV.") from None
    return (_sheet_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible")


def _require_small_parts(archive: ZipFile, name: str) -> None:
    with archive.open(name) as file:
        tags = 0  # since the last row or shared string began
        while "calcChain" not in name and (chunk := file.read(2**16)):  # that one is never read
            tags = chunk.count(b"<") + (0 if _STREAMED.search(chunk) else tags)
            if tags > _MAX_TAGS:
                raise refusal("it has a row or a list of styles that is too long. Save it as CSV.")


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs write them wrong
    try:
        for row in sheet.iter_rows():
            cells = [shown(cell.value, cell.number_format) for cell in row[:_MAX_COLUMNS]]
            yield cells + [""] * (len(row) - len(cells))
    except Exception:
        raise refusal(f"the sheet '{sheet.title}' is damaged.") from None
