"""A workbook's cell as the text that a spreadsheet shows: 42 formatted as "E"0000 is E0042."""

import operator
import re
from datetime import datetime, time
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|General|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"=": operator.eq, "<>": operator.ne}
_DIGITS = ("0", "#", "?")
_LONGEST_FORMAT = 255  # Excel's own limit


def shown(value: object, number_format: str | None) -> str:
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return "" if value is None else str(value)
    sections = _sections((number_format or "General")[:_LONGEST_FORMAT])
    if isinstance(value, str):
        tokens = sections[-1] if value and sections[-1].count("@") == 1 else ["@"]
        return "".join(value if token == "@" else _literal(token) for token in tokens)
    if abs(value) >= 1e15:
        return f"{value:E}"  # the sheet has already lost its last digits
    if value % 1:
        return str(value)
    return _whole(int(value), _section_for(int(value), sections))


@lru_cache(1000)
def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(number: int, sections: list[list[str]]) -> list[str]:
    if number == 0 and len(sections) > 2 and not any(map(_CONDITION.match, sections[0])):
        return sections[2]
    for tokens in sections:
        conditions = filter(None, map(_CONDITION.match, tokens))
        if all(_COMPARE[one[1]](number, float(one[2])) for one in conditions):
            return tokens
    return ["General"]


def _whole(number: int, tokens: list[str]) -> str:
    # Decimals, thousands and exponents dress a quantity, and are no part of an id.
    is_quantity = re.search(r"[0#?]([.,][0#?]+|[eE][+-]0|%)", "".join(tokens))
    is_dotted = tokens.count(".") > 1
    if number < 0 or (is_quantity and not is_dotted):
        return str(number)
    digits, left, pieces = str(number), sum(token in _DIGITS for token in tokens), []
    for token in reversed(tokens):
        if token in _DIGITS:
            left -= 1
            cut = -1 if left else 0  # the first placeholder takes all the digits that remain
            pieces.append(digits[cut:] or "0" * (token == "0"))
            digits = digits[:cut]
        else:
            pieces.append(str(number) if token.lower() in ("general", "@") else _literal(token))
    return "".join(reversed(pieces))


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token[0] == "[":  # a colour, a condition, or [$text-locale]
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return {'"': token[1:-1], "\\": token[1]}.get(token[0], "")  # _ and * only pad
