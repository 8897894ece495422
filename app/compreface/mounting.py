"""The adapter as its own application, with CompreFace's errors."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.api.problems import headers_for
from app.compreface import collection, faces
from app.compreface.inputs import Fault, invalid_values
from app.services.errors import Refusal

_NO_USABLE_FACE = (
    *("no_face", "face_too_small", "too_dark", "low_contrast", "too_blurred"),
    *("empty_photo", "not_an_image", "damaged_photo", "heic_not_installed"),
)
# Postern's code, to CompreFace's status and code. Any other refusal is a 400 with code 26.
_CODES = {
    **dict.fromkeys(_NO_USABLE_FACE, (400, 28)),
    **dict.fromkeys(("unknown_key", "expired_key"), (404, 10)),
    "bad_base64": (400, 21),
    "several_faces": (400, 31),
    "subject_not_found": (404, 42),
    "subject_exists": (400, 43),
    "image_not_found": (404, 44),
    "bad_body": (400, 0),
    "unsupported_media_type": (400, 0),
    "rate_limited": (429, 0),
    "busy": (503, 41),
}


def mount_compreface(outer: FastAPI) -> None:
    # A redirect would turn the deletion of a subject with no name into the wipe.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state = outer.state
    for routes in (faces, collection):
        app.include_router(routes.router)
    kinds = (Fault, Refusal, RequestValidationError, HTTPException, ClientDisconnect, Exception)
    for kind in kinds:
        app.add_exception_handler(kind, _handle)
    outer.mount("/api/v1", app)


async def _handle(request: Request, error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    if isinstance(error, Fault):
        fault = error
    elif isinstance(error, RequestValidationError):
        fault = invalid_values(error.errors(), missing=33)
    elif isinstance(error, Refusal):
        status, code = _CODES.get(error.code, (400, 26))
        fault, headers = Fault(code, str(error), status), headers_for(status, error.extra)
    elif isinstance(error, HTTPException | ClientDisconnect):
        fault = Fault(0, "Postern does not offer this route, or not with this method.", 404)
    else:
        fault, headers = Fault(41, "Postern failed. Try again.", 500), {"Connection": "close"}
    return JSONResponse({"message": str(fault), "code": fault.code}, fault.status, headers)
