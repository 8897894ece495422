"""The routes that manage subjects and their photos."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.callers import TheSite
from app.api.downloads import NO_STORE
from app.compreface.inputs import (
    Asked,
    Fault,
    ImageIds,
    NewName,
    OneImage,
    RecognitionKey,
    caller_with,
)
from app.policy.roles import Role
from app.services.errors import NotFound
from app.services.subjects import faces, names
from app.services.subjects.faces import Example
from app.services.subjects.looking import Look

router = APIRouter()


@router.post("/recognition/faces", status_code=201)
def add_face(site: TheSite, caller: RecognitionKey, asked: Asked, sent: OneImage) -> Example:
    if asked.subject is None:
        raise Fault(33, "subject: name it in the query.")
    return faces.add_face(site, caller, asked.named_subject, sent[0], Look(asked.look.min_score))


@router.get("/recognition/faces")
def list_faces(
    site: TheSite,
    _: RecognitionKey,
    page: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    size: Annotated[int, Query(ge=1, lt=2**31)] = 20,
    subject: str | None = None,
) -> dict[str, object]:
    found, total = faces.list_faces(site, subject, page * size, size)
    counts = {"total_pages": math.ceil(total / size), "total_elements": total}
    return {"faces": found, "page_number": page, "page_size": size, **counts}


@router.delete("/recognition/faces")
def delete_faces_of(site: TheSite, caller: RecognitionKey, asked: Asked) -> dict[str, int]:
    try:
        return {"deleted": names.delete_subject(site, caller, asked.named_subject)[1]}
    except NotFound:
        return {"deleted": 0}


@router.delete("/recognition/faces/{image_id}")
def delete_face(site: TheSite, caller: RecognitionKey, image_id: str) -> Example:
    if deleted := faces.delete_faces(site, caller, [image_id]):
        return deleted[0]
    raise faces.no_such_image()


@router.post("/recognition/faces/delete")
def delete_faces(site: TheSite, caller: RecognitionKey, image_ids: ImageIds) -> list[Example]:
    return faces.delete_faces(site, caller, image_ids)


@router.get("/recognition/faces/{image_id}/img")
def image(site: TheSite, _: RecognitionKey, image_id: str) -> Response:
    png = faces.stored_crop(site, image_id) or b""
    return Response(png, headers=NO_STORE, media_type="application/octet-stream")


@router.get("/static/{api_key}/images/{image_id}")
def image_by_address(request: Request, site: TheSite, api_key: str, image_id: str) -> Response:
    return image(site, caller_with(request, api_key, Role.RECOGNITION), image_id)


@router.get("/recognition/subjects")
@router.get("/recognition/subjects/")
def list_subjects(site: TheSite, _: RecognitionKey) -> dict[str, list[str]]:
    return {"subjects": names.list_subjects(site)}


@router.post("/recognition/subjects", status_code=201)
@router.post("/recognition/subjects/", status_code=201)
def add_subject(site: TheSite, caller: RecognitionKey, name: NewName) -> dict[str, str]:
    names.add_subject(site, caller, name)
    return {"subject": name}


@router.put("/recognition/subjects/{subject}")
def rename(site: TheSite, caller: RecognitionKey, subject: str, name: NewName) -> dict[str, bool]:
    return {"updated": names.rename_subject(site, caller, subject, name)}


@router.delete("/recognition/subjects")
def wipe(site: TheSite, caller: RecognitionKey) -> dict[str, int]:
    if not site.settings.compreface_wipe:
        raise Fault(0, "This would delete every subject. Set POSTERN_COMPREFACE_WIPE to allow it.")
    return {"deleted": names.wipe(site, caller)}


@router.delete("/recognition/subjects/{subject:path}")
def delete_subject(site: TheSite, caller: RecognitionKey, subject: str) -> dict[str, str]:
    if not subject:
        raise Fault(35, "The subject's name is missing from the path.")
    return {"subject": names.delete_subject(site, caller, subject)[0]}
