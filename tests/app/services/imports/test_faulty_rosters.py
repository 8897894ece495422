"""Rosters as HR systems really write them, and files that are far larger than they look."""

import io
import subprocess
import sys
import zipfile

import pytest
from openpyxl import Workbook
from PIL import Image

from app.services.core.errors import Invalid
from app.services.imports.rosters.roster import read_roster
from ml.types import PhotoError
from ml.vision.decode import decode
from tests.app.services.imports.sending import add_staff, results, run, zipped
from tests.photos import ROOT, encode, portrait, scene


def test_what_a_faulty_row_takes_away_still_applies(empty):
    add_staff(empty, 6)
    for id in ("lab", "gym"):
        empty.ok("POST", "groups", id=id, name=id)
    for n in range(6):
        empty.ok("PATCH", f"employees/p{n}", groups=["lab", "gym"])
    roster = (
        "id,name,status,badge,last day,groups\n"
        "p0,P,Terminated,1.2E+11,,lab\n"
        "p1,P,Left,,soon,no such group\n"
        "p2,P,Active,b5,2020-01-01,gym\n"
        "p3,P,Left,,,\np3,P,Active,,,lab\n"
        "p4,P,Active,,,lav\n"
    )
    assert run(empty, roster).json()["counts"] == {"suspended": 2, "refused": 4}
    found = [
        (one["suspended"], one["valid_until"], one["groups"]) for one in empty.items("employees")
    ]
    both = ["gym", "lab"]
    assert found[:3] == [(True, None, ["lab"]), (True, None, both), (False, "2020-01-01", ["gym"])]
    assert found[3:] == [(False, None, both)] * 3


def test_the_first_person_is_never_taken_for_the_header():
    roster = b"Kennung,Name,Art,Stand\nx7,Ann Lee,Worker,Enabled\nx8,Bo Li,Worker,Enabled\n"
    for chosen in ([], ["id=x7"]):
        with pytest.raises(Invalid, match="headings are 'Kennung'"):
            read_roster(roster, "utf-8", None, chosen)
    assert [row.id for row in read_roster(roster, "utf-8", None, ["id=Kennung"]).rows] == [
        "x7",
        "x8",
    ]
    with pytest.raises(Invalid, match="is an id, not a heading"):
        read_roster(roster.partition(b"\n")[2], "utf-8", None, ["id=x7", "name=Ann Lee"])


def test_serial_dates_wide_letters_and_commas_in_a_groups_name(empty):
    for id, name in (("rd", "R&D, Berlin"), ("ops", "Ops")):
        empty.ok("POST", "groups", id=id, name=name)
    roster = (
        "id,name,status,start date,end date,groups\n"
        'a,A,Ａｃｔｉｖｅ,44259,2958465,"Ops, r&d,Berlin"\n'
        'b,B,Active,,47000.75,"R&D, Berlin"\n'
        "c,C,ＩＮＡＣＴＩＶＥ,,,\n"
    )
    assert results(run(empty, roster)) == {"a": "enrolled", "b": "enrolled", "c": "inactive"}
    found = [
        (one["valid_from"], one["valid_until"], one["groups"]) for one in empty.items("employees")
    ]
    assert found == [("2021-03-04", None, ["ops", "rd"]), (None, "2028-09-04T18:00:00", ["rd"])]
    for name in ("R&D", "Berlin"):
        empty.ok("POST", "groups", id=name.lower(), name=name)
    assert "one group or several" in run(empty, roster).text


def test_a_second_face_in_a_photo_does_not_keep_someone_out(empty):
    portrait_shot = Image.new("RGB", (1440, 480))
    for place, name in enumerate(("employee-1", "employee-3"), 1):
        portrait_shot.paste(portrait(name), (480 * place, 0))
    photos = {"a.jpg": encode(portrait_shot), "b.jpg": scene("visitor", "employee-1", 480)}
    reply = run(empty, "id,name\na,A\nb,B\n", photos, consent="true")
    assert results(reply) == {"a": "enrolled", "b": "several_faces"} and "b.jpg" in reply.text
    assert [len(one["photos"]) for one in empty.items("employees")] == [1, 0]


def _workbook(cells):
    book = Workbook()
    book.active.append(["id", "name"])
    book.active.append(["a", "x" * 32_000])
    book.active["B2"].number_format = "@" * 255
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b"</sheetData>", b"<row>%s</row></sheetData>" % cells)
    return zipped(parts)


def oversized():
    long_text = b'<c s="1" t="inlineStr"><is><t>%s</t></is></c>' % (b"x" * 32_000)
    yield "long cells", _workbook(long_text * 999)
    yield "empty cells", _workbook(b"<c/>" * 20_000_000)
    yield "webp", encode(Image.new("L", (8000, 8000)), "WEBP", lossless=True, method=0)


_MEASURED = """
import sys
from app.services.imports.rosters.roster import read_roster
from ml.vision.decode import decode
for name in sys.argv[1:]:
    data = open(name, "rb").read()
    try:
        decode(data) if name.endswith("webp") else read_roster(data, "utf-8", None)
    except Exception as refusal:
        print(refusal.code)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_files_that_would_need_gigabytes_are_refused_without_them(tmp_path):
    files = []
    for name, data in oversized():
        (file := tmp_path / name).write_bytes(data)
        files.append(file)
    command = [sys.executable, "-c", _MEASURED, *files]
    *codes, kilobytes = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert codes == ["bad_roster", "bad_roster", "too_many_pixels"] and int(kilobytes) < 500_000


def test_a_phones_largest_jpeg_is_read_unless_it_must_be_held_whole():
    picture = Image.new("L", (6936, 9248))
    assert max(decode(encode(picture, progressive=True)).size) < 3200
    picture = Image.new("L", (9000, 12000))
    assert max(decode(encode(picture)).size) < 3200
    with pytest.raises(PhotoError, match="over 65 megapixels"):
        decode(encode(picture, progressive=True))
