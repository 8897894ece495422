"""The two lists that evaluation reads: pairs of photos, and people's groups."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from ml.folders import read_text
from ml.types import InputError


@dataclass(frozen=True)
class Pair:
    first: Path
    second: Path
    same: bool


def read_pairs(path: Path, people: dict[str, list[Path]]) -> list[Pair]:
    """LFW's format: `name 1 4` for one person, and `name 1 other 2` for two."""

    def photo(line: int, name: str, number: str) -> Path:
        pattern = re.compile(rf"(.*\D)?0*{re.escape(number.lstrip('0') or '0')}")
        found = [one for one in people.get(name, []) if pattern.fullmatch(one.stem)]
        if len(found) != 1:
            raise InputError(
                f"{path}, line {line}: '{name}' has no single photo numbered {number}."
            )
        return found[0]

    pairs = []
    for line, text in enumerate(read_text(path).splitlines(), start=1):
        cells = re.split(r"[\t,;]" if re.search(r"[\t,;]", text) else r"\s+", text)
        match [cell.strip(' "') for cell in cells if cell.strip(' "')]:
            case [name, one, other] if one.isdigit():
                pairs.append(Pair(photo(line, name, one), photo(line, name, other), True))
            case [name, one, rival, other] if one.isdigit():
                pairs.append(Pair(photo(line, name, one), photo(line, rival, other), name == rival))
            case rest if rest and (pairs or rest[0] in people):  # before any pair, it is a title
                raise InputError(f"{path}, line {line}: this is not a pair.")
    if len({pair.same for pair in pairs}) < 2:
        raise InputError(f"{path} needs pairs of one person and pairs of two.")
    return pairs


def read_groups(path: Path, names: list[str]) -> dict[str, str]:
    """A folder name, then a group. Rows that name nobody, such as titles, are skipped."""
    known = {name.casefold(): name for name in names} | {name: name for name in names}
    lines = read_text(path).splitlines()

    def people(delimiter: str) -> list[tuple[str, str]]:
        rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter))
        found = ((known.get(r[0]) or known.get(r[0].casefold()), r[1]) for r in rows if len(r) > 1)
        return [(name, group) for name, group in found if name and group]

    try:
        rows = max(map(people, ",;\t|"), key=len)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from None
    groups: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for name, group in rows:
        group = spellings.setdefault(group.casefold(), group)
        if groups.setdefault(name, group) != group:
            raise InputError(f"{path} puts {name} in two groups.")
    if not groups:
        raise InputError(
            f"{path} names nobody. Each row needs a person's folder name, then a group."
        )
    return groups
