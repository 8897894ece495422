"""Finding people: search, paging, and ids and group names that differ only in case."""

from app.db.database import Database
from app.db.schema import migrating
from app.db.tables.people import Employee
from tests.app.console.visitor import Visitor
from tests.app.operator import problem
from tests.app.services.imports.sending import add_staff, results, run


def _ids(site, **query):
    return [one["id"] for one in site.items("employees", **query)]


def test_a_search_ignores_case_accents_and_the_order_of_words(empty):
    names = ["José Núñez", "Jose\u0301 Łukasz", "SØREN O’Brien", "Ольга Weiß", "민수 100%"]
    add_staff(empty, len(names))
    for number, name in enumerate(names):
        empty.ok("PATCH", f"employees/p{number}", name=name)
    for text, found in {
        "jose": "01",
        "JOSÉ": "01",
        "nunez jose": "0",
        "lukasz": "1",
        "soren o'brien": "2",
        "ольга weiss": "3",
        "민수": "4",
        "%": "4",
        "B3": "3",
        "josef": "",
    }.items():
        assert _ids(empty, search=text) == [f"p{n}" for n in found], text


def test_lists_page_both_ways(empty):
    add_staff(empty, 101)
    for _ in range(50):
        empty.ok("POST", "lockdown")
    for path in ("employees?limit=40", "events?kind=all&limit=20"):
        pages = [empty.ok("GET", path)]
        while pages[-1]["next"]:
            pages.append(empty.ok("GET", f"{path}&cursor={pages[-1]['next']}"))
        assert len(pages) == 3 and pages[0]["previous"] is None
        assert [empty.ok("GET", f"{path}&cursor={one['previous']}") for one in pages[1:]] == pages[
            :-1
        ]
    admin, second = Visitor.signed_in(empty), empty.ok("GET", "employees?limit=50")["next"]
    assert ">Previous<" not in admin.http.get("/console/people").text
    assert ">Previous<" in admin.http.get(f"/console/people?cursor={second}").text


def test_ids_and_group_names_are_unique_whatever_their_case(empty):
    assert empty.enrol_without_face("Éa 1").is_success
    assert problem(empty.enrol_without_face("e\u0301A 1", "2")) == (409, "employee_exists")
    for dry_run in ("true", "false"):
        report = run(empty, "id,name,badge,pin\nX1,A,3,1234\nx1,B,4,1234\n", dry_run=dry_run)
        assert results(report) == {"X1": "similar_id", "x1": "similar_id"}
    empty.ok("POST", "groups", id="lab", name="Night shift")
    empty.ok("POST", "groups", id="other", name="Other")
    for id, name in (("LAB", "New"), ("new", " night  SHIFT"), ("new", "Everyone")):
        assert problem(empty.http.post("/v1/groups", json={"id": id, "name": name}))[0] == 409
    assert problem(empty.http.patch("/v1/groups/other", json={"name": "Night shift"}))[0] == 409
    export = empty.http.get("/v1/employees/Éa 1/export").headers["content-disposition"]
    assert export.endswith("\"person-_a_1.zip\"; filename*=UTF-8''person-%C3%89a_1.zip")


def test_a_site_that_already_has_such_twins_opens_and_works(start, tmp_path, new_database):
    url = new_database() or f"sqlite:///{tmp_path}/old.db"
    database = Database(url)
    with migrating(database, "0005") as db:
        for id in ("E1", "e1"):
            db.connection().exec_driver_sql(
                "INSERT INTO employees (uid, id, name, suspended, failures, face_locked, struggle,"
                " wrapped_key, revision)"
                f" VALUES ('{id}', '{id}', 'José', false, 0, false, 0, '', 0)"
            )
            db.connection().exec_driver_sql(f"INSERT INTO groups (id, name) VALUES ('{id}', 'Lab')")
    database.close()
    site = start(database_url=url)
    assert set(_ids(site, search="jose")) == {"E1", "e1"}
    site.ok("PATCH", "employees/e1", name="Ann", groups=["e1"])
    site.ok("PATCH", "groups/e1", name="LAB")
    assert (_ids(site, search="jose"), _ids(site, group="e1")) == (["E1"], ["e1"])
    assert results(run(site, "id,name\nE1,A\ne1,B\n")) == {"E1": "updated", "e1": "updated"}
    assert "Lab (E1)" in Visitor.signed_in(site).http.get("/console/people/E1").text
    site.ok("DELETE", "employees/E1")
    assert site.count(Employee) == 1
