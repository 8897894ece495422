from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from app.console.charts import Axis
from app.console.hours import as_typed, read_periods
from app.policy.schedules import DAYS, Period
from app.services.access.calibration import trade_off
from app.services.core.errors import Invalid
from app.services.core.uploads import Upload
from app.services.operations.overview import overview
from app.services.people import coaching
from tests.app.console.visitor import Visitor
from tests.app.operator import outcome, parts
from tests.photos import FACELESS, encode, frame, photo, portrait, scene

_CLOCK = st.integers(0, 1439).map(lambda minute: f"{minute // 60:02}:{minute % 60:02}")


@settings(derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.sampled_from(DAYS), _CLOCK, _CLOCK).filter(lambda p: p[1] != p[2])))
def test_saving_a_schedule_untouched_keeps_every_minute(stretches):
    typed = as_typed([Period(days=[day], start=start, end=end) for day, start, end in stretches])
    read = read_periods(typed)
    assert {(day, one["start"], one["end"]) for one in read for day in one["days"]} == stretches


def test_hours_are_read_as_typed_or_refused():
    for text in ("8-17", "08:00 – 17:00", "8.00 to 17.00;"):
        assert read_periods({"mon": text}) == [{"days": ["mon"], "start": "08:00", "end": "17:00"}]
    assert read_periods({"mon": "22-6"})[0]["end"] == "06:00"
    for text in ("9-5", "9:00-5:30", "9am-5pm", "25-26"):
        with pytest.raises(Invalid, match="mon"):
            read_periods({"mon": text})


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**7), 10**7).map(lambda n: n / 1000), min_size=1))
def test_an_axis_holds_its_values(values):
    axis = Axis.over(values, 10, 600)
    assert all(10 <= axis(value) <= 600 for value in values) and len(axis.ticks) <= 8


def test_advice_names_what_to_mend(empty):
    def advice(data, *turns):
        return coaching.advise(empty.engine, Upload(data, "photos"), turns)

    far = Image.new("RGB", (640, 480), "grey")
    far.paste(portrait("employee-1").resize((150, 150)), (250, 150))
    assert advice(encode(far)).hint == "Come closer"
    assert "dark" in advice(encode(portrait("employee-1").point(lambda v: v // 4))).hint
    assert advice(FACELESS["wall"]()).hint == "Look at the camera"
    assert advice(scene("employee-1", "visitor", 480)).hint == "One person at a time"
    assert (first := advice(frame())).is_good
    assert advice(frame(number=1), first.turn).hint == "Turn your head a little"


def test_the_meter_rises_with_different_photos_and_not_with_copies(empty):
    admin = Visitor.signed_in(empty)

    def review(*photos):
        return admin.post("/console/enrol/review", parts("photos", photos)).json()

    one, copies = review(frame()), review(frame(), frame(number=1), frame(number=2))
    varied = review(frame(), photo("employee-1"), photo("employee-2"))
    assert one["certainty"] == pytest.approx(0.5)
    assert copies["certainty"] < 0.54 and varied["certainty"] > 0.58
    mixed = review(frame(), photo("employee-1"), photo("visitor"))
    assert [verdict["accepted"] for verdict in mixed["verdicts"]] == [True, True, False]
    broken = review(frame(), b"not a photo")
    assert [(v["index"], v["reason"]) for v in broken["verdicts"]] == [(1, "not_an_image")]
    assert empty.items("employees") == []


def test_a_rule_and_a_schedule_saved_in_the_console_hold_at_the_door(office):
    admin = Visitor.signed_in(office)
    admin.save("/console/groups", id="lab", name="Lab")
    week = dict.fromkeys(DAYS[:7], "0-24")
    admin.save("/console/new-schedule", id="all", name="All", holidays="1 Jan 2031\n", **week)
    admin.save("/console/doors/front/rules", group=["", "lab", ""], schedule=["", "all", ""])
    assert outcome(office.knock(frame())) == ("deny", "not_allowed")
    admin.save("/console/people/e17", groups=["", "lab"], valid_from="", valid_until="")
    assert outcome(office.knock(frame())) == ("grant", "matched")
    asked = admin.http.get("/console/doors/front/check?employee_id=e17&at=2031-01-01T12:00")
    assert "not at this hour or on this day" in asked.text
    admin.save("/console/people/e17", groups="")
    assert office.ok("GET", "employees/e17")["groups"] == []


def test_a_stricter_setting_costs_more_and_the_plot_agrees_with_the_report(office):
    costs = [
        rate.estimate for rate in trade_off(office.engine, "front", [1e-2, 1e-3, 1e-6]).values()
    ]
    assert costs[0] < costs[1] < costs[2]
    assert costs[1] == office.items("calibration")[0]["refusal_rate"]["estimate"]


def test_the_overview_counts_days_on_the_given_clock(office, wait):
    office.knock(frame())
    office.knock(frame("visitor"))
    office.as_door("front", "heartbeat")
    moment = office.store.now()
    wait(office, days=3)
    for zone in map(ZoneInfo, ("Pacific/Kiritimati", "Pacific/Pago_Pago")):
        found = overview(office.store, zone)
        busy = {day: counts for day, counts in found.by_day.items() if counts}
        assert busy == {moment.astimezone(zone).date(): {"grant": 1, "deny": 1}}
    assert found.by_door["front"].total() == 2


def test_a_choice_from_a_list_is_read_and_bytes_that_are_no_text_are_named(office):
    admin = Visitor.signed_in(office)
    admin.save("/console/settings/receivers", kind="all", url="mqtt://127.0.0.1:1", door_id="")
    assert [one["wants"]["kind"] for one in office.items("receivers")] == ["all"]
    assert "not UTF-8" in admin.post("/console/groups", id="lab", name=b"\xff").text
