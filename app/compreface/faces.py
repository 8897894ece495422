"""The routes that look at a photo: recognise, verify and detect."""

import time
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from app.api.callers import TheSite
from app.compreface.inputs import (
    Asked,
    DetectionKey,
    OneImage,
    RecognitionKey,
    TwoImages,
    VerificationKey,
)
from app.services.subjects import matching
from app.services.subjects.looking import Seen

router = APIRouter()
Json = dict[str, Any]


class _Reply:
    """Fields that were not asked for are left out, never null."""

    def __init__(self, asked: Asked) -> None:
        self._asked, self._began = asked, time.perf_counter()

    def face(self, seen: Seen, **more: object) -> Json:
        corners = zip(("x_min", "y_min", "x_max", "y_max"), map(round, seen.box), strict=True)
        face: Json = {"box": {"probability": round(seen.face.detection.score, 5), **dict(corners)}}
        if "landmarks" in self._asked.face_plugins.replace(" ", "").lower().split(","):
            face["landmarks"] = seen.landmarks.round().astype(int).tolist()
        if self._asked.status:
            face["execution_time"] = {"postern": round(1000 * (time.perf_counter() - self._began))}
        return face | more

    def whole(self, **fields: object) -> Json:
        versions = {"plugins_versions": {"postern": version("postern")}}
        return {**fields, **(versions if self._asked.status else {})}


Reply = Annotated[_Reply, Depends()]


@router.post("/recognition/recognize")
def recognize(site: TheSite, _: RecognitionKey, asked: Asked, sent: OneImage, reply: Reply) -> Json:
    faces = [
        reply.face(seen, subjects=closest[: asked.prediction_count])
        for seen, closest in matching.recognise(site, sent[0], asked.look)
    ]
    return reply.whole(result=faces)


@router.post("/recognition/faces/{image_id}/verify")
def verify_against(
    site: TheSite, _: RecognitionKey, image_id: str, asked: Asked, sent: OneImage, reply: Reply
) -> Json:
    found = matching.verify_against(site, image_id, sent[0], asked.look)
    return reply.whole(result=[reply.face(seen, **asdict(likeness)) for seen, likeness in found])


@router.post("/detection/detect")
def detect(site: TheSite, _: DetectionKey, asked: Asked, sent: OneImage, reply: Reply) -> Json:
    return reply.whole(result=list(map(reply.face, matching.detect(site, sent[0], asked.look))))


@router.post("/verification/verify")
def verify(site: TheSite, _: VerificationKey, asked: Asked, sent: TwoImages, reply: Reply) -> Json:
    source, found = matching.verify_pair(site, sent[0], sent[1], asked.look)
    matches = [reply.face(seen, similarity=similarity) for seen, similarity in found]
    return {"result": [reply.whole(source_image_face=reply.face(source), face_matches=matches)]}
