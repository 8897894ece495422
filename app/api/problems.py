"""Every error as an RFC 9457 problem document with a stable `code`."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.services import errors
from app.services.errors import Invalid, Refusal
from app.services.fields import invalid_fields

_STATUS = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Invalid: 422,
    errors.TooMany: 429,
    errors.Busy: 503,
}
_STATUS_OF_CODE = {
    "bad_body": 400,
    "body_too_large": 413,
    "photo_too_large": 413,
    "too_many_pixels": 413,
    "unsupported_media_type": 415,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    field: str | None = None


def _problem(request: Request, status: int, code: str, detail: str, **extra: Any) -> JSONResponse:
    request.app.state.site.metrics.errors.labels(code).inc()
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, **extra
    )
    headers = headers_for(status, extra)
    return JSONResponse(body.model_dump(mode="json"), status, headers, "application/problem+json")


def headers_for(status: int, extra: dict[str, Any]) -> dict[str, str]:
    return {"Retry-After": str(extra["retry_after"])} if status == 429 else _HEADERS.get(status, {})


def status_of(refusal: Refusal) -> int:
    return _STATUS_OF_CODE.get(refusal.code, _STATUS[type(refusal)])


async def _handle(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        error = invalid_fields(error.errors())
    if isinstance(error, ClientDisconnect):
        error = Invalid("bad_body", "The connection closed before the body ended.")
    if isinstance(error, Refusal):
        return _problem(request, status_of(error), error.code, str(error), **error.extra)
    if isinstance(error, HTTPException):
        response = _problem(
            request, error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail
        )
        response.headers.update(error.headers or {})
        return response
    response = _problem(
        request, 503, "unavailable", "Postern failed. Keep the door locked, and try again."
    )
    response.headers["Connection"] = "close"  # as the server is about to
    return response


def handle_problems(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _handle)
    app.add_exception_handler(Exception, _handle)  # Starlette raises it again, for the log
