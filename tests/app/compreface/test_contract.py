import base64
import io
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from app.db.tables.subjects import Subject, SubjectFace
from app.policy.similarity import similarity
from app.services.operations.backups import back_up, restore
from tests.app.operator import ADMIN_KEY, outcome, problem
from tests.photos import FACELESS, encode, frame, photo, portrait, scene

SERVICES = ("recognition", "detection", "verification")


class Client:
    def __init__(self, site, keys=None):
        self.site = site
        self.keys = keys or {s: site.ok("POST", "keys", name=s, role=s)["key"] for s in SERVICES}

    def call(self, method, path, key=None, **content):
        key = self.keys[path.partition("/")[0]] if key is None else key
        headers = {"x-api-key": key, "Authorization": ""}
        return self.site.http.request(method, f"/api/v1/{path}", headers=headers, **content)

    def send(self, path, data):
        return self.call("POST", path, files={"file": ("image.jpg", data)})

    def add(self, subject, name):
        reply = self.send(f"recognition/faces?subject={subject}", photo(name))
        assert reply.status_code == 201, reply.text
        return reply.json()["image_id"]

    def closest(self, data):
        """As Double Take asks, and decides."""
        path = "recognition/recognize?face_plugins=undefined&det_prob_threshold=0.8"
        subjects = self.send(path, data).json()["result"][0]["subjects"]
        return subjects[0]["subject"] if subjects and subjects[0]["similarity"] >= 0.6 else None

    @property
    def subjects(self):
        return self.call("GET", "recognition/subjects/").json()["subjects"]


def _error(reply):
    assert set(reply.json()) == {"message", "code"}, reply.text
    return reply.status_code, reply.json()["code"]


@pytest.fixture
def client(start):
    return Client(start(compreface=True))


def test_it_is_off_by_default(empty):
    assert Client(empty).call("GET", "recognition/subjects").status_code == 404


def test_double_takes_three_calls(client):
    assert client.closest(frame()) is None
    client.add("Ann", "employee-1")
    client.add("ann", "employee-2")
    assert (client.closest(frame()), client.closest(frame("visitor"))) == ("Ann", None)
    (stranger,) = client.send("recognition/recognize", frame("visitor")).json()["result"]
    box = stranger["box"]
    assert set(stranger) == {"box", "subjects"} and stranger["subjects"][0]["similarity"] < 0.4
    assert (box["x_max"] - box["x_min"]) * (box["y_max"] - box["y_min"]) > 10_000
    assert _error(client.send("recognition/recognize", FACELESS["wall"]())) == (400, 28)
    for deleted in (2, 0):
        assert client.call("DELETE", "recognition/faces?subject=ANN").json() == {"deleted": deleted}
    assert (client.closest(frame()), client.subjects) == (None, [])
    assert client.site.count(SubjectFace) == 0


def test_a_face_that_a_door_would_not_accept_scores_under_the_line(client):
    client.add("ann", "employee-1")
    assert client.closest(encode(portrait("employee-1").point(lambda v: v // 13))) is None
    assert client.closest(encode(portrait("employee-1").filter(ImageFilter.BoxBlur(1)))) == "ann"
    client.add("twin", "employee-2")
    assert client.closest(frame()) is None


@settings(derandomize=True, deadline=None)
@given(margin=st.floats(-2, 2), more=st.floats(0, 1), is_refused=st.booleans())
def test_similarity_rises_and_crosses_the_line_at_the_threshold(model, margin, more, is_refused):
    low, high = (similarity(m, model.calibration, is_refused) for m in (margin, margin + more))
    assert 0 <= low <= high <= 1
    assert (round(100 * low) >= 60) == (margin >= 0 and not is_refused)


def test_every_face_is_found_largest_first_in_the_pixels_that_were_sent(client):
    client.add("ann", "employee-1")
    client.add("bob", "visitor")
    two = scene("employee-3", "visitor", 300)
    path = "recognition/recognize?prediction_count=5&face_plugins=age,landmarks&status=True"
    reply = client.send(path, two).json()
    ranked = [[one["subject"] for one in face["subjects"]] for face in reply["result"]]
    assert ranked == [["ann", "bob"], ["bob", "ann"]] and "plugins_versions" in reply
    assert set(first := reply["result"][0]) == {"box", "subjects", "landmarks", "execution_time"}
    huge = encode(Image.open(io.BytesIO(two)).resize((7680, 3840)))
    (large,) = client.send("detection/detect?det_prob_threshold=0.7?limit=1", huge).json()["result"]
    for side in ("x_min", "y_min", "x_max", "y_max"):
        assert large["box"][side] / 8 == pytest.approx(first["box"][side], abs=12)
    (whole,) = client.send("recognition/recognize?detect_faces=false", two).json()["result"]
    assert (whole["box"]["x_min"], whole["box"]["x_max"]) == (0, 960)

    pair = {"source_image": photo("visitor"), "target_image": two}
    pair = {name: base64.encodebytes(data).decode() for name, data in pair.items()}
    (found,) = client.call("POST", "verification/verify", json=pair).json()["result"]
    assert [face["similarity"] >= 0.6 for face in found["face_matches"]] == [False, True]


def test_subjects_merge_and_page_and_their_photos_go_with_them(client):
    ids = [
        client.add("a", "employee-1"),
        client.add("민수", "employee-2"),
        client.add("c", "visitor"),
    ]

    def rename(old, new):
        return client.call(
            "PUT", f"recognition/subjects/{old}", json={"subject": new, "x": 1}
        ).json()

    assert [rename(*names)["updated"] for names in ("aa", "aA", ("a", "민수"))] == [
        False,
        True,
        True,
    ]
    assert (client.subjects, client.closest(frame())) == (["c", "민수"], "민수")
    page = client.call("GET", "recognition/faces?size=1&page=1&subject=민수").json()
    assert page["faces"] == [{"image_id": ids[1], "subject": "민수"}]
    assert (page["total_pages"], page["total_elements"]) == (2, 2)
    address = f"/api/v1/static/{client.keys['recognition']}/images/{ids[0]}"
    assert Image.open(io.BytesIO(client.site.http.get(address).content)).format == "PNG"
    gone = client.call("POST", "recognition/faces/delete", json=[ids[2], "unknown"]).json()
    assert gone == [{"image_id": ids[2], "subject": "c"}] and not client.closest(frame("visitor"))
    client.call("DELETE", "recognition/subjects/민수")
    assert client.site.http.get(address).content == b""
    files = client.site.store.settings.data_dir.iterdir()
    assert not any("민수".encode() in file.read_bytes() for file in files)


def test_each_error_has_comprefaces_code(client):
    client.call("POST", "recognition/subjects", json={"subject": "ann"})
    one, two = (
        {"files": {"file": data}} for data in (frame(), scene("employee-1", "visitor", 480))
    )
    unknown = uuid.uuid4()
    for method, path, content, expected in (
        ("GET", "subjects", {"key": ""}, (400, 20)),
        ("GET", "subjects", {"key": ADMIN_KEY}, (400, 26)),
        ("GET", "subjects", {"key": str(unknown)}, (404, 10)),
        ("GET", "subjects", {"key": client.keys["detection"]}, (404, 10)),
        ("POST", "subjects", {"json": {"subject": "ANN"}}, (400, 43)),
        ("POST", "subjects", {"json": {}}, (400, 5)),
        ("POST", "subjects", {"json": {"subject": " "}}, (400, 26)),
        ("POST", "subjects", {"json": {"subject": "a/b"}}, (400, 36)),
        ("POST", "subjects", {"content": b"{"}, (400, 0)),
        ("PUT", "subjects/bob", {"json": {"subject": "x"}}, (404, 42)),
        ("DELETE", "subjects/%00", {}, (404, 42)),
        ("DELETE", "subjects/", {}, (400, 35)),
        ("DELETE", "subjects", {}, (400, 0)),
        ("DELETE", "faces", {}, (400, 26)),
        ("DELETE", "faces?subject=", {}, (400, 26)),
        ("DELETE", f"faces/{unknown}", {}, (404, 44)),
        ("DELETE", f"faces/{unknown}/{unknown}", {}, (404, 0)),
        ("GET", "faces?size=0", {}, (400, 26)),
        ("POST", f"faces/{unknown}/verify", one, (404, 44)),
        ("POST", "faces", one, (400, 33)),
        ("POST", "faces?subject=ann", two, (400, 31)),
        ("POST", "recognize", {"files": {"other": (None, "x")}}, (400, 34)),
        ("POST", "recognize", {"files": {"file": b"text"}}, (400, 28)),
        ("POST", "recognize", {"json": {"file": "%%"}}, (400, 21)),
        ("POST", "recognize", {"json": {"file": None}}, (400, 5)),
        ("POST", "recognize?prediction_count=0", one, (400, 26)),
        ("POST", "recognize?det_prob_threshold=nan", one, (400, 28)),
        ("GET", "recognize", {}, (404, 0)),
        ("POST", "embeddings/recognize", {"json": {}}, (404, 0)),
    ):
        assert _error(client.call(method, f"recognition/{path}", **content)) == expected, path
    assert client.subjects == ["ann"]


def test_subjects_and_employees_stay_apart_until_an_admin_copies_one(client, start):
    site = client.site
    site.enrol("v", [photo("visitor")], name="v")
    site.add_door()
    calibration = site.items("calibration")
    client.add("ann", "employee-1")
    assert site.items("calibration") == calibration
    assert outcome(site.knock(frame())) == ("deny", "no_match")
    assert (client.closest(frame("visitor")), client.subjects) == (None, ["ann"])
    assert client.call("DELETE", "recognition/faces?subject=v").json() == {"deleted": 0}

    copy = {"subject": "Ann", "id": "e17", "name": "Employee"}
    assert problem(site.http.post("/v1/subjects/copy", json=copy)) == (422, "consent_required")
    assert site.ok("POST", "subjects/copy", **copy, consent=True)["consented_at"]
    wiping = Client(start(compreface=True, compreface_wipe=True), client.keys)
    assert _error(wiping.call("DELETE", "recognition/subjects/")) == (400, 35)
    assert wiping.call("DELETE", "recognition/subjects").json() == {"deleted": 1}
    assert client.closest(frame()) is None and site.count(Subject) == 0
    assert site.knock(frame()).json()["employee"]["id"] == "e17"


def test_the_collection_outlasts_a_restore_and_a_stale_model(client, start, tmp_path):
    client.add("ann", "employee-1")
    client.add("bob", "visitor")
    with (site := client.site.store).writing() as write:
        write.db.query(SubjectFace).update({"model_id": "an earlier one"})
    back_up(site, tmp_path / "backup")
    client.call("DELETE", "recognition/subjects/bob")
    restore(site.settings, tmp_path / "backup", [site.settings.removals], replace=True)
    restored = Client(start(compreface=True), client.keys)
    assert (restored.subjects, restored.closest(frame())) == (["ann"], "ann")


def test_a_strict_detection_threshold_still_finds_a_clear_face(client):
    for name in ("employee-1", "employee-2", "employee-3", "visitor"):
        (face,) = client.send("detection/detect?det_prob_threshold=0.98", photo(name)).json()[
            "result"
        ]
        assert face["box"]["probability"] >= 0.98
    assert _error(client.send("detection/detect?det_prob_threshold=1", frame())) == (400, 28)


def test_a_final_slash_and_options_in_the_form_are_taken(client):
    sent = {"files": {"file": photo("visitor")}, "data": {"subject": "Ann", "status": "true"}}
    assert client.call("POST", "recognition/faces/", **sent).json()["subject"] == "Ann"
    assert "plugins_versions" in client.call("POST", "recognition/recognize/", **sent).json()
    for name in ("Ann/", "Bea"):
        client.add(name, "visitor")
    for path in ("Ann/", "Bea/"):
        assert client.call("DELETE", f"recognition/subjects/{path}").is_success
    assert client.subjects == ["Ann"]


def test_a_page_elsewhere_may_call_these_routes_and_no_others(client):
    origin = {"Origin": "https://example.test"}
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
    allowed = client.site.http.options("/api/v1/recognition/recognize", headers=origin | asks)
    assert (allowed.status_code, allowed.headers["Access-Control-Allow-Headers"]) == (
        200,
        "x-api-key",
    )
    refused = client.site.http.get("/api/v1/recognition/subjects", headers=origin)
    assert refused.headers["Access-Control-Allow-Origin"] == "*"
    for path in ("/v1/doors", "/console/sign-in"):
        reply = client.site.http.options(path, headers=origin | asks)
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_search_does_not_wait_for_the_sites_lock(client):
    client.add("ann", "employee-1")
    assert client.closest(photo("employee-2")) == "ann"
    with ThreadPoolExecutor(1) as pool, client.site.store.writing():
        assert pool.submit(client.closest, photo("employee-3")).result(timeout=60) == "ann"


def test_a_damaged_crop_affects_that_image_alone_through_a_model_switch(client, start):
    damaged, _ = client.add("ann", "employee-1"), client.add("bob", "visitor")
    with client.site.store.writing() as write:
        write.db.get(SubjectFace, damaged).sealed_crop = b"damaged" * 10
    switched = Client(start(compreface=True, model="resnet29"), client.keys)
    assert switched.closest(frame("visitor")) == "bob"
    reply = switched.send(f"recognition/faces/{damaged}/verify", photo("employee-1"))
    assert _error(reply)[0] == 404
    assert switched.call("DELETE", f"recognition/faces/{damaged}").is_success
