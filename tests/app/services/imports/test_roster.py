import csv
import io
from datetime import date
from pathlib import Path

import pytest
from openpyxl import Workbook

from app.services.core.errors import Invalid
from app.services.imports.rosters.roster import read_roster
from tests.app.services.imports.sending import CLEAN

FIELDS = [
    {"id": "e17", "name": "Zoë Test", "badge": "0042", "valid_until": "2027-03-31"},
    {"id": "v1", "name": "Visitor", "badge": "0007", "valid_until": "2027-02-01"},
]


def _xlsx():
    sheet = (book := Workbook()).create_sheet("Staff")  # after an empty one
    for row in (["Roster"], [], ["ID", "Name", "Badge", "Valid until"]):
        sheet.append(row)
    sheet.append(["e17", "Zoë Test", 42, date(2027, 3, 31)])
    sheet.append(["v1", "Visitor", "0007", date(2027, 2, 1)])
    sheet["C4"].number_format = "0000"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _dates(first, second):
    return CLEAN.replace("2027-03-31", first).replace("2027-02-01", second)


VARIANTS = {
    "clean": CLEAN,
    **{repr(mark): CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ")},
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and gaps": 'Staff, "March"\n\n' + CLEAN.replace("\n", "\n,,,\n\n"),
    "headings": CLEAN.replace("id,name,badge,valid_until", "Employee No.,NAME,Card ID,End date"),
    "kept zeros": CLEAN.replace("0042", '"=""0042"""').replace("0007", "'0007"),
    "day first": _dates("31/03/2027", "01/02/2027"),
    "month first": _dates("3/31/27", "2/1/27"),
    "dots": _dates("31.03.2027", "1.2.2027"),
    "month names": _dates('"March 31, 2027"', "01-Feb-27"),
    "midnights": _dates("2027-03-31 00:00:00", "2027/02/01"),
    "xlsx": None,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_roster_as_people_save_it_reads_as_the_clean_one(name):
    data = VARIANTS[name].encode() if VARIANTS[name] else _xlsx()
    assert [row.fields for row in read_roster(data, "utf-8", None).rows] == FIELDS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,A,1,01/02/2027", "day or month first"),
        ("a,A,1,March 2027", "whole date"),
        ("a,A,1,2027", "whole date"),
        ("a,A,1.23E+11,", "as text"),
        ("a,Last, First,1,2027-01-01", "line up"),
        ('a,"A,1,\nb,B,2,', "line up"),
        ("a,A,1,\na,B,2,", "several rows"),
        ("a,A,1,\nb,B,1,", "several rows"),
    ],
)
def test_an_ambiguous_row_is_refused_with_its_cause(row, cause):
    rows = read_roster(f"id,name,badge,valid_until\n{row}\n".encode(), "utf-8", None).rows
    assert cause in str(rows[0].fault)


def test_another_encoding_is_named_and_never_guessed():
    with pytest.raises(Invalid, match="encoding"):
        read_roster(CLEAN.encode("cp1252"), "utf-8", None)
    assert read_roster(CLEAN.encode("cp1252"), "cp1252", None).rows[0].fields == FIELDS[0]


def _read(text, *chosen, order=None):
    return read_roster(text.encode(), "utf-8", order, chosen)


def _saved(table):
    """One table in each usual way of saving it: its bytes, and the encoding to name."""
    for delimiter, ending, quoting, encoding in (
        (",", "\n", csv.QUOTE_MINIMAL, "utf-8"),
        (",", "\r\n", csv.QUOTE_ALL, "utf-8-sig"),
        (";", "\r\n", csv.QUOTE_MINIMAL, "cp1252"),
        ("\t", "\r\n", csv.QUOTE_MINIMAL, "utf-16"),
        ("|", "\r", csv.QUOTE_MINIMAL, "utf-8"),
    ):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
        writer.writerows(table)
        yield text.getvalue().encode(encoding), encoding.removesuffix("-sig")
    sheet = (book := Workbook()).active
    for row in table:
        sheet.append(row)
    book.save(buffer := io.BytesIO())
    yield buffer.getvalue(), "utf-8"


ZOE = {"id": "0017", "name": "Zoë van Test", "badge": "0042"}
ZOE |= {"valid_from": "2020-01-15", "valid_until": "2031-03-31"}
CELLS = {"I": "0017", "B": "0042", "S": "2020-01-15", "E": "2031-03-31", "x": "9", "-": ""}
CELLS |= {"N": "Zoë van Test", "F": "Zoë", "L": "van Test", "R": "van Test, Zoë", "A": "Active"}
# Each header, and what its columns hold. A column of "x" must be ignored.
HEADERS = {
    "Employee #|Employee Name|Badge #|First day|Last day": "INBSE",
    "Emp ID|First Name|Last Name|Card No.|Hire Date|Termination Date|Status": "IFLBSEA",
    "#|Emp No|Surname, Given|Fob|Start Date|Leaving Date": "xIRBSE",
    "Worker ID|Legal First Name|Preferred First Name|Legal Last Name|Badge ID|Hire Date"
    "|Original Hire Date|Last Day of Work|Manager ID|Manager Name": "IFxLBSxExx",
    "Staff No|Name|Surname|Access Card|Date Joined|Contract End Date|Line Manager": "IFLBSEx",
    "Staff No|Surname|Name|Key Fob Number|Date of Joining|Date of Leaving|PIN code": "ILNBSEx",
    "Associate ID|File Number|Name (Last, First)|Badge Number|Hire Date|Term Date"
    "|Position Status|Position ID|Date of Birth": "IxRBSEAxx",
    "EMPLID|FIRST_NAME|MIDDLE_NAME|LAST_NAME|BADGE_NBR|HIRE_DT|TERMINATION_DT": "IFxLBSE",
    "employeeNumber|givenName|familyName|cardNumber|validFrom|validThrough|isActive": "IFLBSEA",
    "Person Number|Worker|RFID|Start date (yyyy-mm-dd)|End date (probation)|Exit Date": "INBSxE",
    "Payroll No.|Forename(s)|Surname|Known As|Card #|Employment Start|Date Left": "IFLxBSE",
    "Personalnummer|Name|Vorname|Badge|Eintritt|Austritt|Kostenstelle": "ILFBSEx",
    "Matricule|Nom|Prénom|Badge N°|Valid from|Valid to": "ILFBSE",
    " EE\nID *|Last Name, First Name|Credential|Start date|End date|Termination Date": "IRBSE-",
    "Employee Code|Full Name|Last Name|Prox Card|DOJ|Last Working Day|Marital Status": "INLBSEx",
    "ID|Name|Emergency Contact Name|Badge|Valid from|Expiry|Status|Department ID": "INxBSExx",
}


@pytest.mark.parametrize("header", HEADERS)
def test_the_headings_of_hr_systems_are_read_however_the_file_is_saved(header):
    person = [CELLS[letter] for letter in HEADERS[header]]
    table = [["Staff list"], [], header.split("|"), person, [], ["Total", "1"]]
    for data, encoding in _saved(table):
        zoe, total = read_roster(data, encoding, None).rows
        assert (zoe.fields, zoe.fault, zoe.is_inactive, total.is_total) == (ZOE, None, False, True)


def test_other_headings_are_named_in_a_refusal_and_can_be_chosen():
    table = [["Staff list"], ["Kennung", "Wer", "Badge", "", "Chip"], ["e1", "Zoë", "9", "x", "42"]]
    for data, encoding in _saved(table):
        with pytest.raises(Invalid, match="the id or the name.*'Kennung', 'Wer', 'Badge'"):
            read_roster(data, encoding, None)
        with pytest.raises(Invalid, match="found for the name"):
            read_roster(data, encoding, None, ["id=Kennung"])
        roster = read_roster(data, encoding, None, ["id=kennung", "name=Wer", "badge=Chip"])
        assert roster.rows[0].fields == {"id": "e1", "name": "Zoë", "badge": "42"}
        ignored = [one.heading for one in roster.columns if not one.field]
        assert ignored == ["Badge", "(column 4)"]


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ([], "'Card' and 'Badge' both mean badge"),
        (["badge=Fob"], "no column 'fob'"),
        (["badge=Card", "badge=Badge"], "both mean badge"),
        (["colour=Card"], "FIELD=HEADING"),
    ],
)
def test_a_doubt_about_a_column_is_refused(chosen, cause):
    with pytest.raises(Invalid, match=cause):
        _read("id,name,Card,Badge\na,A,1,2\n", *chosen)


def test_ignoring_a_column_leaves_its_equal_but_brings_in_no_other():
    text = "id,name,Card,Badge,Fob\na,A,1,2,3\n"
    assert _read(text, "ignore=Card").rows[0].fields["badge"] == "2"
    assert "badge" not in _read(text, "ignore=Card", "ignore=Badge").rows[0].fields


def test_name_beside_surname_is_completed_in_the_rows_that_need_it():
    rows = _read("id,Name,Surname\na,Ann Lee,Lee\nb,Bo,Ng\nc,Lee,Lee\nd,김민수,김\n").rows
    assert [row.fields["name"] for row in rows] == ["Ann Lee", "Bo Ng", "Lee Lee", "김민수"]
    rows = _read("id,Name,First name\na,Ann Lee,Ann\nb,Robert Ng,Bob\n").rows
    assert [row.fields["name"] for row in rows] == ["Ann Lee", "Robert Ng"]
    rows = _read("id,First name,Surname\na,Omar Ali,Ali\n").rows
    assert rows[0].fields["name"] == "Omar Ali Ali"


def test_a_surname_is_not_taken_alone_beside_what_may_be_the_first_name():
    text = "id,Rufname,Surname\na,Ann,Lee\n"
    with pytest.raises(Invalid, match="'Rufname' may be the rest"):
        _read(text)
    assert _read(text, "first_name=Rufname").rows[0].fields["name"] == "Ann Lee"
    assert _read(text, "ignore=Rufname").rows[0].fields["name"] == "Lee"


def test_totals_are_told_from_people():
    totals = [",Total,3", "Grand Total,3,", "3,TOTAL:,", "Sales Total,12,", "Count: 3,,"]
    totals += ["Total employees: 3,,", "Total,3 employees,", "Subtotal,Sales,", "3 records,,"]
    people = ["7,Sum,", "8,Total Cleaning,", "e9,Total,", "Count,Von Count,", "10,,"]
    rows = _read("\n".join(["id,name,badge", *totals, *people])).rows
    assert [row.is_total for row in rows] == [True] * len(totals) + [False] * len(people)


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("3/15/98", "12/31/99", {"valid_from": "1998-03-15", "valid_until": "2099-12-31"}),
        ("15-Mar-74", "31-Dec-99", {"valid_from": "1974-03-15", "valid_until": "2099-12-31"}),
        ("1968-05-01", "9999-12-31", {"valid_until": None}),
        ("", "12/31/9999 11:59:59 PM", {"valid_until": None}),
        ("", "31.12.9999", {"valid_until": None}),
        ("", "99991231", {"valid_until": None}),
        ("", "31-DEC-4712", {"valid_until": None}),
        ("", "Never", {"valid_until": None}),
        ("0000-00-00", "1900-01-01", {}),
        ("", "6/30/98", "century"),
        ("", "1999-12-31", "century"),
    ],
)
def test_short_years_and_dates_that_mean_no_end(first, last, expected):
    (row,) = _read(f"id,name,First day,Last day\na,A,{first},{last}\n").rows
    if isinstance(expected, str):
        assert expected in str(row.fault)
    else:
        assert (row.fields, row.fault) == ({"id": "a", "name": "A"} | expected, None)


def test_the_earlier_of_two_last_days_counts():
    text = "id,name,End date,Termination Date\na,A,2031-01-01,2030-06-30\nb,B,9999-12-31,2030-01-02"
    assert [row.fields["valid_until"] for row in _read(text).rows] == ["2030-06-30", "2030-01-02"]


def test_a_status_is_understood_or_refused():
    words = {"Active": False, "On leave": False, "": False, "Full-time": False, "Inactive": True}
    words |= {"T - Terminated": True, "Contract ended": True, "Not active": True, "Leaver": True}
    lines = [f"p{n},P,{word}" for n, word in enumerate([*words, "0"])]
    *rows, unknown = _read("\n".join(["id,name,Status", *lines])).rows
    assert [(row.is_inactive, row.fault) for row in rows] == [(one, None) for one in words.values()]
    assert "active or inactive" in str(unknown.fault)
    assert _read("id,name,Active\na,A,No\n").rows[0].is_inactive
    assert _read("id,name,Suspended\na,A,Yes\n").rows[0].is_inactive


@pytest.mark.parametrize(
    "encoding",
    ["", "a\0b", "\ud800", "hex", "rot13", "idna", "punycode", "unicode_escape", "utf-7", "mbcs"],
)
def test_a_name_that_is_no_encoding_of_files_is_refused(encoding):
    with pytest.raises(Invalid, match="not an encoding"):
        read_roster(b"id,name\na,\\ud800+2AA-\n", encoding, None)


def test_a_workbook_that_libreoffice_saved():
    data = Path(__file__).with_name("libreoffice.xlsx").read_bytes()
    zoe, sean, gone, total = read_roster(data, "utf-8", None).rows
    assert [list(row.fields.values()) for row in (zoe, sean)] == [
        ["E0017", "Zoë Test", "012-00345", "0042", "2019-02-01", None, False],
        ["E0018", "Seán O’Brien", "000-00007", "007700", "2026-03-04", "2031-02-01", False],
    ]
    assert gone.is_inactive and total.is_total
