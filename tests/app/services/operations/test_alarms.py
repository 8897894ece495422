"""Each alarm shows wherever people look."""

from datetime import timedelta

from sqlalchemy import event, update

from app.cli.local_server import free_port
from app.db.tables.auth import Kiosk
from app.db.tables.notifications import Receiver
from app.policy.roles import HOST
from app.services.doors import kiosks
from app.services.notifications import outbox
from app.services.operations.doctor import diagnose
from tests.app.console.visitor import Visitor
from tests.app.operator import eventually, problem


def test_alarms_reach_the_console_the_doctor_and_the_metrics(empty):
    empty.add_door()
    admin = Visitor.signed_in(empty)
    assert empty.items("alarms") == []
    assert 'postern_door_healthy{building="",door="front"} 1' in empty.http.get("/metrics").text
    code = kiosks.pairing_code(empty.store, HOST, "front", kiosks.NewKiosk(name="Lobby"))
    kiosks.pair(empty.store, code)
    with empty.store.writing() as write:
        write.db.execute(update(Kiosk).values(last_seen_at=write.now - timedelta(minutes=3)))
    empty.ok("POST", "receivers", url=f"http://127.0.0.1:{free_port()}/", kind="all")
    for contact in ("forced", "closed"):
        empty.as_door("front", "heartbeat", json={"camera": "dead", "contact": contact})
    kinds = {"camera_dead", "door_was_forced", "kiosk_silent", "receiver_failing"}
    eventually(lambda: {one["kind"] for one in empty.items("alarms")} == kinds)
    signs = ("gives no frames", "was forced open", "stopped reporting", "gets no messages")
    for page in ("", "doors", "doors/front"):
        text = admin.http.get(f"/console/{page}").text
        assert all(sign in text for sign in signs), page
    faults = " ".join(one.text for one in diagnose(empty.store.settings) if one.level == "fault")
    assert all(sign in faults for sign in signs)
    metrics = empty.http.get("/metrics").text
    assert all(f'kind="{kind}"}} 1' in metrics for kind in kinds)
    assert "postern_backup_age_seconds +Inf" in metrics and "postern_receiver_lag{" in metrics
    empty.ok("DELETE", "doors/front/alarm")
    assert "door_was_forced" not in {one["kind"] for one in empty.items("alarms")}


def test_a_mailbox_is_told_once_when_an_alarm_begins_and_when_it_ends(start, mailbox, monkeypatch):
    monkeypatch.setattr(outbox, "_ALARM_POLL", timedelta())
    mailbox.start()
    site = start(**mailbox.settings)
    site.add_door(name="Side\nBcc: x@example.com")
    receiver = site.ok("POST", "receivers", url="mailto:security@example.com")
    site.as_door("front", "heartbeat", json={"camera": "dead"})
    eventually(lambda: mailbox.messages)
    assert site.ok("POST", f"receivers/{receiver['id']}/test")["delivered"]
    site.as_door("front", "heartbeat", json={"camera": "ok"})
    eventually(lambda: len(mailbox.messages) == 3)
    messages = mailbox.of("security@example.com")
    subjects = [message["Subject"] for message in messages]
    assert subjects == ["Postern: alarm", "Postern: test", "Postern: an alarm has ended"]
    assert "gives no frames" in messages[0].get_content()


def test_it_is_not_ready_once_the_database_cannot_grow(empty, sqlite_only):
    assert empty.http.get("/readyz").status_code == 200
    engine = empty.store.database.engine
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql("VACUUM")
    # SQLite then answers "database or disk is full" to any write that needs a new page.
    event.listen(engine, "checkout", lambda raw, *_: raw.execute("PRAGMA max_page_count = 1"))
    assert problem(empty.http.get("/readyz")) == (503, "database_unwritable")


def test_a_damaged_receiver_is_an_alarm_and_can_be_deleted(empty):
    empty.ok("POST", "receivers", url=f"http://127.0.0.1:{free_port()}/")
    with empty.store.writing() as write:
        write.db.execute(update(Receiver).values(sealed_url=b"x" * 40))
    [receiver], [alarm] = empty.items("receivers"), empty.items("alarms")
    assert receiver["address"] == "(damaged)" and "Delete it" in alarm["text"]
    empty.ok("DELETE", f"receivers/{receiver['id']}")
    assert empty.items("alarms") == []
