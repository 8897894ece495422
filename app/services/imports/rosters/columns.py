"""Which of a roster's columns holds what: as the user chose, or else by its heading."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from app.services.core.errors import Invalid
from app.services.imports.rosters.answers import ANSWERS

Field = Literal[
    "id", "name", "first_name", "last_name", "surname_first", "badge", "pin", "groups",
    "valid_from", "valid_until", "status", "active", "suspended", "consent", "photo", "email",
]  # fmt: skip
Choices = Mapping[str, Field | None]  # by heading; None ignores the column

_FIELDS: tuple[Field, ...] = get_args(Field)
_LONGEST = 100  # characters of a heading
_SPELLED_OUT = {"dt": "date", "nm": "name"}
_WHO = "(employee|empl?|ee|staff|worker|person|personnel|pers|associate|colleague|teammember)"
_NO = "(id|idno|idnumber|identifier|no|nr|nbr|num|number|code|ref|reference)"
_FIRST = "(first|firstnames?|given|givennames?|forenames?|fname|christianname)"
_LAST = "(last|lastname|surname|family|familyname|lname)"
_CARD = "(badge|card|fob|keyfob|keycard|rfid|credential)"
_TERM = "(access|employment|contract)"
_LEAVING = "(termination|term|leaving|exit|separation|departure)"
# Patterns of headings without their spaces and punctuation, the surest first.
_HEADINGS: dict[Field, tuple[str, ...]] = {
    "id": (
        "id|(employee|staff)(id|no|number)|personnelnumber",
        f"{_WHO}{_NO}|eid|pernr|personal(nummer|nr)|matricule",
        f"(payroll|user|hr|file|clock|member){_NO}|id(no|number)",
    ),
    "name": (
        "name|(full|employee|display)name",
        f"{_WHO}?(legal|full|fulllegal|legalfull)?name|namefirstlast",
        f"{_WHO}|nom|nombre|naam|preferredname|knownas",
    ),
    "first_name": (
        "firstname|givenname|forename",
        f"{_WHO}?(legal)?(name)?{_FIRST}|firstnamelegal|vorname|prenom|voornaam",
        f"preferred(name)?{_FIRST}",
    ),
    "last_name": (
        "lastname|surname|familyname",
        f"{_WHO}?(legal)?(name)?{_LAST}|lastnamelegal|nachname|nomdefamille|apellidos?|achternaam",
        f"preferred(name)?{_LAST}",
    ),
    "surname_first": (f"{_WHO}?(legal|full)?(name)?{_LAST}{_FIRST}(middle|mi|middlename)?",),
    "badge": ("(badge|card)(id|no|number)?", f"({_WHO}|access|door|id|prox)?{_CARD}{_NO}?"),
    "email": (
        "(work|business|company|office|corporate)e?mail(address)?|e?mail(address)?(work|business)",
        f"({_WHO}|primary)?(email|emailaddress|emailid|emailadresse)|mail|courriel",
    ),
    "pin": ("pin", "(door|access|keypad)pin|pin(no|number)"),  # "PIN code" is a postcode in India
    "groups": ("groups?", "(access|door)groups?"),
    "valid_from": (
        "validfrom|startdate",
        f"firstday(ofwork)?|{_TERM}start(date)?|activefrom|rehiredate",
        "(hire|joining|join|commencement)date|dateof(hire|joining)|date(hired|joined)|hired|doj"
        "|eintritt(sdatum)?",
        "originalhiredate",
    ),
    "valid_until": (
        "valid(until|to|through|thru)|expires|expir(y|ation)(date)?|activeuntil"
        f"|enddate|{_TERM}end(date)?|last(working)?(day|date)(ofwork|worked)?"
        f"|{_LEAVING}date|dateof{_LEAVING}|termination|date(left|terminated)|austritt(sdatum)?",
    ),
    "status": (f"({_WHO}|employment)status", "status|(position|assignment|hr)status"),
    "active": ("(is|currently)?(active|enabled|employed)(status|flag)?",),
    "suspended": ("(is)?(suspended|inactive|disabled|terminated|leaver)",),
    "consent": ("consent(ed)?", "(face|photo|biometric)consent|consentgiven"),
    "photo": (
        "photos?|photofile|images?|picture",
        "(photo|image|picture)(file|filename|path)|photograph",
    ),
}
_PATTERNS = [
    (re.compile(pattern), field, rank)
    for field, patterns in _HEADINGS.items()
    for rank, pattern in enumerate(patterns)
]
# A remark that says only how to fill the column in. "End date (probation)" is another date.
_HINT = re.compile(r"[(\[][^)\]]*(yy|optional|required|text|digit|y/n|yes|legal|mi\b)[^)\]]*[)\]]")
_HALVES: tuple[Field, Field] = ("first_name", "last_name")
_NAMES: set[Field] = {"name", "surname_first", *_HALVES}


class Column(BaseModel):
    heading: str
    field: Field | None = None
    chosen: bool = False  # by the user


def parse_choices(texts: Sequence[str]) -> Choices:
    choices: dict[str, Field | None] = {}
    fields = {name: name for name in _FIELDS} | {"ignore": None}
    for text in texts:
        name, _, heading = (part.strip() for part in text.partition("="))
        if name not in fields or not heading:
            detail = f"write FIELD=HEADING, such as id=Emp ID. The fields are {', '.join(fields)}."
            raise Invalid("invalid_field", detail, field="columns")
        choices[_tidy(heading).casefold()] = fields[name]
    return choices


def headings_of(cells: Sequence[str]) -> list[str]:
    """A blank or repeated heading gets its column's number, so that it can be chosen too."""
    texts = [_tidy(cell) for cell in cells]
    counts = Counter(text.casefold() for text in texts)
    return [
        text if text and counts[text.casefold()] == 1 else f"{text} (column {at})".strip()
        for at, text in enumerate(texts, 1)
    ]


def guess(cells: Sequence[str], choices: Choices) -> list[Column]:
    """From the headings alone. Where several fit a field equally well, all are given it."""
    columns = [Column(heading=heading) for heading in headings_of(cells)]
    fits: dict[Field, list[tuple[int, Column]]] = defaultdict(list)
    for cell, column in zip(cells, columns, strict=True):
        if (key := column.heading.casefold()) in choices:
            column.field, column.chosen = choices[key], True
        # Setting aside a column must not bring in a less likely one, unless the field is needed.
        if (found := _fit(cell)) and not (column.chosen and found[0] in ("id", *_NAMES)):
            fits[found[0]].append((found[1], column))
    chosen = {column.field for column in columns}
    if chosen & {"name", "surname_first"}:
        chosen |= _NAMES
    for field in fits.keys() - chosen:
        best = min(rank for rank, _ in fits[field])
        for column in (
            column for rank, column in fits[field] if rank == best and not column.chosen
        ):
            column.field = field
    return columns


def count_headings(cells: Sequence[str]) -> int:
    """How many are known headings. A word such as Employee or Active may as well be a value."""
    is_value = re.compile(f"{_WHO}|member").fullmatch
    words = (cell[:_LONGEST].casefold() for cell in cells if _fit(cell))
    return sum(not is_value(word) and ANSWERS["status"](word) is None for word in words)


def missing(columns: Sequence[Column]) -> list[str]:
    fields = {column.field for column in columns}
    has = {"id": "id" in fields, "name": bool(fields & {"name", "last_name", "surname_first"})}
    return [name for name, is_there in has.items() if not is_there]


def settle(columns: list[Column], choices: Choices, lines: Sequence[list[str]]) -> None:
    """Correct the guesses by what the columns hold, and refuse if a doubt remains."""
    if unknown := choices.keys() - {column.heading.casefold() for column in columns}:
        raise refusal(f"it has no column '{min(unknown)}'", columns)
    for at, column in enumerate(columns):
        if column.field in ANSWERS and column.field != "consent" and not column.chosen:
            # Such a heading may mean something else: a "Status" of Single or Married.
            words = {line[at].casefold() for line in lines if line[at:]} - {""}
            if words and not any(ANSWERS[column.field](word) is not None for word in words):
                column.field = None
    for spare in [one for one in columns if one.field == "email" and not one.chosen][1:]:
        spare.field = None  # no door depends on it, so a second one is no reason to refuse
    _settle_name(columns, lines)
    if [(one.field, one.chosen) for one in columns if one.field in _NAMES] == [
        ("last_name", False)
    ]:
        for heading in (one.heading for one in columns if not (one.field or one.chosen)):
            if re.search("nam|nom|first|given|initial", _squashed(heading)):
                raise refusal(f"it has a surname, and '{heading}' may be the rest", columns)
    for field, count in Counter(column.field for column in columns).items():
        if count > 1 and field not in (None, "valid_until"):
            one, other, *_ = (column.heading for column in columns if column.field == field)
            raise refusal(f"the columns '{one}' and '{other}' both mean {field}", columns)


def refusal(why: str, columns: Sequence[Column]) -> Invalid:
    seen = ", ".join(f"'{column.heading}'" for column in columns[:60]) + "…" * (len(columns) > 60)
    detail = f"{why}. Its headings are {seen}. Say which column holds what, or rename them."
    listed = [column.model_dump() for column in columns]
    return Invalid("bad_roster", detail, field="roster", columns=listed, missing=missing(columns))


def _settle_name(columns: list[Column], lines: Sequence[list[str]]) -> None:
    """Leave one source of the name, so that the report shows the columns that were really read."""
    at = {column.field: index for index, column in enumerate(columns)}
    halves = [half for half in _HALVES if half in at]
    whole = columns[at["name"]] if "name" in at else None
    if whole and not whole.chosen and len(halves) == 1 and is_vague(whole.heading, halves[0]):
        # Beside "Surname", "Name" is the first name, unless it has the surname in it.
        places = (at["name"], at[halves[0]])
        pairs = ([line[i] for i in places] for line in lines if line[max(places) :])
        filled = [(name, half) for name, half in pairs if name and half]
        lacking = [name for name, half in filled if not includes(name, half)]
        if 2 * len(lacking) > len(filled) or any(" " not in name for name in lacking):
            whole.field = "last_name" if halves == ["first_name"] else "first_name"
            halves, whole = list(_HALVES), None
    is_plain = whole and (whole.chosen or _fit(whole.heading) == ("name", 0))
    read: set[Field]
    if len(halves) == 2:
        is_chosen = any(one.chosen and one.field in _HALVES for one in columns)
        read = {"name", *_HALVES} if is_plain and not is_chosen else set(_HALVES)
    elif "surname_first" in at and not is_plain:
        read = {"surname_first"}
    else:
        read = {"name"} if whole else set(_HALVES)
    for column in columns:
        if column.field in _NAMES - read and not column.chosen:
            column.field = None


def includes(name: str, part: str) -> bool:
    """Whether `name` has all the words of `part`, and more."""
    words, inner = (set(re.findall(r"\w+", _bare(text))) for text in (name, part))
    is_unspaced = len(words) == 1 and name.upper() == name.lower()  # as Chinese and Korean are
    return inner < words or (is_unspaced and part != name and part in name)


def is_vague(heading: str, beside: Field | None = "last_name") -> bool:
    """Whether this heading may stand for the whole name, or for only its other half."""
    vague = ["name", "nom", "nombre", "naam"]
    return _squashed(heading) in vague + ["preferredname", "knownas"] * (beside == "last_name")


def _fit(heading: str) -> tuple[Field, int] | None:
    heading = heading[:_LONGEST].casefold()
    for text in (heading, _HINT.sub("", heading)):
        squashed = _squashed(text)
        for pattern, field, rank in _PATTERNS:
            if pattern.fullmatch(squashed):
                # Beside "ID", "Employee #" is the second choice.
                return field, max(rank, text != heading, field == "id" and "#" in text)
    return None


def _bare(text: str) -> str:
    """Without case or accents. Decomposing also turns "№" into "No"."""
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(one for one in decomposed if not unicodedata.combining(one)).casefold()


def _squashed(heading: str) -> str:
    words = re.findall(r"[^\W_]+", _bare(re.sub("(?<=[nN])°", "o", heading).replace("#", " no ")))
    return "".join(_SPELLED_OUT.get(word, word) for word in words)


def _tidy(heading: str) -> str:
    return unicodedata.normalize("NFC", " ".join(heading[:_LONGEST].split()))
