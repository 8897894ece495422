import os
import re
import threading

import pytest
from playwright.sync_api import expect

from app.console.routes import imports
from tests.app.console.visitor import Visitor
from tests.app.operator import eventually
from tests.app.services.imports.sending import add_staff


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """On a busy machine too, a short import is answered with its report."""
    monkeypatch.setattr(imports, "_PATIENCE", 60)


def _post(admin, roster, **fields):
    return admin.post("/console/import", [("roster", ("r.csv", roster.encode()))], **fields).text


def test_a_request_that_names_no_button_is_a_dry_run(empty):
    add_staff(empty, 1)
    assert "1 would be updated" in _post(Visitor.signed_in(empty), "id,name\np0,New\n")
    assert empty.ok("GET", "employees/p0")["name"] == "P 0"


def test_more_suspensions_than_were_agreed_to_are_asked_about_again(empty):
    add_staff(empty, 8)
    admin, sent = Visitor.signed_in(empty), {"dry_run": "false", "suspend_missing": "true"}
    for agreed in ("", "6"):
        page = _post(admin, "id,name\np0,New\n", suspend_limit=agreed, **sent)
        assert "suspend 7 of 8 people" in page and "type 7" in page
    assert (empty.items("imports"), empty.ok("GET", "employees/p0")["name"]) == ([], "P 0")
    assert "7 suspended" in _post(admin, "id,name\np0,New\n", suspend_limit="7", **sent)


def test_a_slow_import_outlives_its_request_and_is_not_started_twice(start, monkeypatch):
    site, release = start(threads=1), threading.Event()
    admin, roster = Visitor.signed_in(site), "id,name,badge,pin\na,A,1,1234\n"
    monkeypatch.setattr(imports, "_PATIENCE", 0)
    taken = threading.Event()
    busy = [lambda: (taken.set(), release.wait(60))]  # the PIN waits for the only worker
    threading.Thread(target=site.engine.workers.run, args=busy).start()
    assert taken.wait(60)
    progress = re.search(r'hx-get="(.+?)"', _post(admin, roster, dry_run="false"))[1]
    assert "An import is running" in _post(admin, roster, dry_run="false")
    assert "Running" in admin.http.get("/console/import").text
    release.set()
    eventually(lambda: "1 enrolled" in admin.http.get(progress).text)


@pytest.mark.slow
def test_a_roster_is_mapped_corrected_imported_and_its_suspensions_lifted(building, tmp_path):
    admin, api, page = building.first_run(), building.api, building.admin.page
    api.enrol_without_face("old")
    check = page.get_by_role("button", name="Check without changing anything")
    text = "Kennung;Name;Surname;Badge #;PIN;<img src=x>\ne1;Zoë;Test;1;1234;\ne2;Al;Bo;2;12;\n"
    (file := tmp_path / "staff.csv").write_text(text, encoding="utf-8")
    page.goto("/console/import")
    page.locator("[name=roster]").set_input_files(file)
    check.click()
    admin.sees("no column was found for the id")
    page.get_by_role("combobox", name="Kennung").select_option(label="Id")
    check.dblclick()
    admin.sees("1 would be enrolled")
    admin.inspect("import, checked")
    assert [one["dry_run"] for one in api.items("imports")] == [True]

    file.write_text(text.replace(";12;", ";1212;"), encoding="utf-8")
    os.utime(file, (0, file.stat().st_mtime + 60))
    check.click()
    admin.sees("staff.csv has changed since you chose it")
    admin.faults.clear()  # the browser logs the upload that it refused
    page.locator("[name=roster]").set_input_files(file)
    page.get_by_label("Suspend people who are not").check()
    page.get_by_role("button", name="Import", exact=True).dblclick()
    admin.sees("This would suspend 1 of 1 person")
    admin.inspect("import, question")
    assert [one["id"] for one in api.items("employees", suspended=False)] == ["old"]
    page.get_by_label("Suspend 1 person").check()
    page.get_by_role("button", name="Import and suspend").dblclick()
    admin.sees("The import is done")
    assert [one["name"] for one in api.items("employees", suspended=False)] == ["Zoë Test", "Al Bo"]

    page.goto("/console/import")
    expect(page.locator("tbody tr")).to_have_count(2)
    admin.inspect("import, earlier")
    page.locator("tbody a").first.click()
    admin.sees("2 enrolled, 1 suspended")
    admin.inspect("import, report")
    admin.press_and_load("Reinstate 1 person")
    assert api.items("employees", suspended=True) == []
