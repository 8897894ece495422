"""A roster's rows, as the fields of each person."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from app.services.core.errors import Invalid
from app.services.core.fields import email_address
from app.services.imports.rosters import columns, dates, tables
from app.services.imports.rosters.answers import ANSWERS
from app.services.imports.rosters.columns import Column

_HEADER_WITHIN = 30  # filled rows
_MANGLED = re.compile(r"\d([.,]\d+)?E\+\d+|\d+[.,]0+|#{3,}", re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)|Err:5\d\d")
_PLACEHOLDERS = {"-", "–", "—", "n/a", "na", "null", "none", "nan"}
_DATES = ("valid_from", "valid_until")
_CODES = {*_DATES, *ANSWERS, "badge", "pin", "email"}
_COUNTED = "(employees?|staff|people|persons|workers|records?|rows?|headcount|count)"
_TOTAL = re.compile(
    rf"[\W\d]*((grand|sub|report)[ -]?)?(totals?|totaal|summe|gesamt)( (no\.|number) of)?"
    rf"( {_COUNTED})?[\W\d]*({_COUNTED}\W*)?",
    re.IGNORECASE,
)
# These could also be someone's name.
_TALLY = re.compile(
    rf"(.* )?(sub-?)?totals?\b.*|(sum|(number of |\w+ )?{_COUNTED})\b[\W\d]*|\d+ {_COUNTED}\W*",
    re.IGNORECASE,
)
Record = dict[str, list[str]]  # the cells of each field


@dataclass
class Row:
    number: int | None
    id: str
    fields: dict[str, object] = field(default_factory=dict)
    photos: list[str] = field(default_factory=list)
    fault: Invalid | None = None
    is_inactive: bool = False
    is_total: bool = False
    has_bad_email: bool = False
    # These and `is_inactive` are read first, as they apply even if the row has a fault.
    last_day: str | None = None
    groups: str | None = None


@dataclass(frozen=True)
class Roster:
    rows: list[Row]
    columns: list[Column]

    @property
    def has_consent(self) -> bool:
        return any(column.field == "consent" for column in self.columns)


def read_roster(
    data: bytes, encoding: str, order: dates.Order | None, chosen: Sequence[str] = ()
) -> Roster:
    choices = columns.parse_choices(chosen)
    header, found, rest = _find_header(tables.readings(data, encoding), choices)
    lines = list(islice((line for line in rest if line[1] != header), tables.MAX_ROWS + 1))
    if len(lines) > tables.MAX_ROWS:
        raise tables.too_many_rows()
    columns.settle(found, choices, [cells for _, cells in lines])
    records = [_record(found, cells) for _, cells in lines]
    written = (cell for record in records for name in _DATES for cell in record.get(name, []))
    order = order or dates.order_shown_by(written)
    _require_header(header, found, [record["id"][0] for record in records])
    rows, is_vague = [], any(one.field and columns.is_vague(one.heading) for one in found)
    for (number, cells), record in zip(lines, records, strict=True):
        rows.append(row := Row(number, record["id"][0]))
        name = _name(record, is_vague)
        row.is_total = _is_total(row.id, name, cells)
        try:
            # An unclosed quote makes the following lines part of this cell.
            is_open = len(cells) < len(header) and "\n" in cells[-1]
            if is_open or any(cells[len(header) :]):
                raise ValueError("its cells do not line up with the header. Check its quotes")
            if not row.is_total:
                _read_limits(row, record, order)
                _fill(row, name, record, order)
        except ValueError as error:
            row.fault = Invalid("invalid_field", f"{error}.")
    _refuse_repeats(rows)
    is_used = [
        column.field or cell or any(any(cells[at : at + 1]) for _, cells in lines)
        for at, (cell, column) in enumerate(zip(header, found, strict=True))
    ]
    return Roster(rows, [column for column, used in zip(found, is_used, strict=True) if used])


def _find_header(
    readings: Iterator[tables.Rows], choices: columns.Choices
) -> tuple[list[str], list[Column], tables.Rows]:
    """The first row that names an id and a name, its columns, and the rows below it."""
    closest: list[Column] = []
    best = (0, 0)
    for rows in readings:
        above: list[tuple[int, int]] = []
        for _, cells in islice(rows, _HEADER_WITHIN):
            found, filled = columns.guess(cells, choices), sum(map(bool, cells))
            # A title has one cell. Of the other rows, the header has most known headings in it.
            known = columns.count_headings(cells) * (filled > 1)
            is_below_header = any(k >= known and f >= filled > 1 for k, f in above)
            if not (columns.missing(found) or is_below_header):
                return cells, found, rows
            above.append((known, filled))
            if (known, filled) > best:
                best, closest = (known, filled), found
    if not closest:
        raise tables.refusal("it is empty.")
    absent = " or the ".join(columns.missing(closest))
    raise columns.refusal(f"no column was found for the {absent}", closest)


def _require_header(header: list[str], found: list[Column], ids: list[str]) -> None:
    """A file without one would lose its first person."""
    heading = next(cell for cell, one in zip(header, found, strict=True) if one.field == "id")
    shapes = [re.sub(r"\d+", "0", text) for text in (heading, *ids[:20])]
    if "0" in shapes[0] and shapes[0] in shapes[1:]:
        raise tables.refusal(f"'{heading[:100]}' is an id, not a heading. Add a row of headings.")


def _record(found: list[Column], cells: list[str]) -> Record:
    record: Record = {}
    for column, cell in zip_longest(found, cells[: len(found)], fillvalue=None):
        if column and column.field:
            record.setdefault(column.field, []).append(_text(cell or "", column.field))
    return record


def _text(cell: str, field: str) -> str:
    """Strip the ="0042" and '0042 forms, which make a spreadsheet keep leading zeros."""
    bare = re.sub(r"""^(?:="(.*)"|'(\d+))$""", r"\1\2", cell)
    # NFKC also turns full-width letters and digits into plain ones.
    return unicodedata.normalize("NFKC" if field in _CODES else "NFC", bare).strip()


def _items(cell: str, separators: str) -> list[str]:
    return [item.strip() for item in re.split(f"[{separators}\n]", cell) if item.strip()]


def _name(record: Record, is_vague: bool) -> str:
    whole, first, last, turned = (
        record.get(key, [""])[0] for key in ("name", "first_name", "last_name", "surname_first")
    )
    surname, _, given = turned.partition(",")
    joined = f"{first} {last}"
    if is_vague and first and last:  # one of them may be the whole name in some rows
        joined = first if columns.includes(first, last) else joined
        joined = last if columns.includes(last, first) else joined
    return " ".join((whole or f"{given} {surname}".strip() or joined).split())


def _is_total(id: str, name: str, cells: list[str]) -> bool:
    """A row that counts the people above it."""
    id, name, label = id[:100], name[:100], next(filter(None, cells))[:100]
    is_named, is_coded = (any(map(str.isalpha, text)) for text in (name, id))
    if _TOTAL.fullmatch(id) or (not is_coded and _TOTAL.fullmatch(name)):
        return True
    return bool(_TALLY.fullmatch(label)) and (not is_named or not id or _is_count(name))


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(rf"\d+ {_COUNTED}", text, re.IGNORECASE))


def _read_limits(row: Row, record: Record, order: dates.Order | None) -> None:
    said = {key: ANSWERS[key](record[key][0][:100].casefold()) for key in ANSWERS.keys() & record}
    row.is_inactive = False in (said.get("status"), said.get("active")) or bool(
        said.get("suspended")
    )
    days = []
    for cell in record.get("valid_until", []):
        with suppress(ValueError):
            days.append(dates.last_day(cell, order) if cell else None)
    row.last_day = min(filter(None, days), default=None)
    if cells := record.get("groups"):
        row.groups = "" if cells[0].casefold() in _PLACEHOLDERS else cells[0]


def _fill(row: Row, name: str, record: Record, order: dates.Order | None) -> None:
    for key, each in record.items():
        if key != "email" and any(map(_FORMULA_ERROR.fullmatch, each)):
            raise ValueError(f"{key}: it holds a formula's error. Correct it in the spreadsheet")
    fields: dict[str, object] = {"id": row.id, "name": name}
    given = {
        key: [cell for cell in each if cell and cell.casefold() not in _PLACEHOLDERS]
        for key, each in record.items()
    }
    cells = {key: each[0] if each else "" for key, each in given.items()}
    for key in ("id", "badge", "pin"):
        if _MANGLED.fullmatch(cells.get(key, "")):
            raise ValueError(f"{key}: a spreadsheet has changed it. Format that column as text")
    fields |= {key: cells[key] for key in ("badge", "pin") if cells.get(key)}
    for key, read in (("valid_from", dates.first_day), ("valid_until", dates.last_day)):
        try:
            days = {read(cell, order) for cell in given.get(key, [])} - {""}
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        if days:  # of a contract's end and a termination, the earlier counts
            fields[key] = min(filter(None, days), default=None)
    if address := cells.get("email"):
        try:
            fields["email"] = email_address(address if len(address) <= 254 else "")
        except ValueError:
            row.has_bad_email = True  # which must not keep them from their doors
    answers = {key: _answer(key, cells[key]) for key in ANSWERS if cells.get(key)}
    if "consent" in cells:
        fields["consent"] = answers.get("consent", False)
    row.fields, row.photos = fields, _items(record.get("photo", [""])[0], ";|")


def _answer(key: str, cell: str) -> bool:
    if (answer := ANSWERS[key](cell[:100].casefold())) is None:
        words = "active or inactive" if key == "status" else "yes or no"
        raise ValueError(f"{key}: write {words}, not '{cell[:100]}'")
    return answer


def _refuse_repeats(rows: list[Row]) -> None:
    """Refuse every row that shares an id or a badge, since any of them may be the wrong one."""
    for row in rows:
        if row.is_inactive:
            row.fields.pop("badge", None)  # a leaver's badge has often gone to someone else
    by_id = defaultdict(list)
    for row in rows:
        by_id[row.id].append(row)
    for same in (same for same in by_id.values() if len(same) > 1):
        # An earlier employment may be listed beside the present one.
        has_left = all(row.is_inactive for row in same)
        for row in same:
            row.is_inactive, row.last_day, row.groups = has_left and row is same[0], None, None
    for key in ("id", "badge"):
        sharing = defaultdict(list)
        for row in rows:
            if value := row.fields.get(key):
                sharing[value].append(row)
        for same in (same for same in sharing.values() if len(same) > 1):
            numbers = ", ".join(str(row.number) for row in same[:10])
            for row in same:
                row.fault = Invalid("duplicate_row", f"{key}: it is on several rows: {numbers}.")
