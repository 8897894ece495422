"""Inviting people, and approving the photos that they send."""

import segno
from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from app.console.forms import Form, filled_in
from app.console.guards import Enroller, Staff
from app.console.rendering import HEADERS, PageRoute, neighbours, render
from app.services.people import employees, privacy
from app.services.people.invitations import approvals, campaigns, links
from app.web.dependencies import Origin, TheEngine, TheStore

router = APIRouter(route_class=PageRoute)


@router.get("/invitations")
def invitations_page(request: Request, store: TheStore, _: Staff) -> Response:
    undelivered = campaigns.list_undelivered(store, filled_in(request).get("cursor"), 50)
    return render(
        request,
        "people/invitations.html",
        progress=campaigns.progress(store),
        undelivered=undelivered.items,
        links=neighbours(request, undelivered),
        has_stock_notice=privacy.get_privacy(store).consent_notice == privacy.STOCK_NOTICE,
    )


@router.post("/invitations")
def invite_missing(store: TheStore, user: Enroller, campaign: Form[campaigns.Campaign]) -> None:
    campaigns.invite_missing(store, user, campaign)


@router.post("/people/{employee_id}/link")
def show_link(
    request: Request, store: TheStore, user: Enroller, employee_id: str, origin: Origin
) -> Response:
    issued = links.invite(store, user, employee_id, links.NewInvitation(), origin)
    code = segno.make_qr(issued.url).svg_inline(
        omitsize=True, light="#fff", svgclass="qr", title="QR code"
    )
    return render(request, "parts/invitation.html", issued=issued, code=Markup(code))


@router.post("/people/{employee_id}/email")
def email_link(store: TheStore, user: Enroller, employee_id: str) -> None:
    links.email_link(store, user, employee_id)


@router.delete("/people/{employee_id}/invitations/{invitation_id}")
def revoke(store: TheStore, user: Enroller, employee_id: str, invitation_id: str) -> None:
    links.revoke(store, user, employee_id, invitation_id)


@router.get("/approvals")
def approvals_page(request: Request, store: TheStore, _: Enroller) -> Response:
    asked = filled_in(request)
    page = approvals.list_submissions(store, asked.get("cursor"), 10, asked.get("employee_id"))
    waiting = [(one, employees.get_employee(store, one.employee_id)) for one in page.items]
    return render(
        request,
        "people/approvals.html",
        waiting=waiting,
        links=neighbours(request, page),
        total=campaigns.progress(store).awaiting_approval,
    )


@router.get("/approvals/{submission_id}/{number}")
def submitted_photo(store: TheStore, _: Enroller, submission_id: str, number: int) -> Response:
    png = approvals.submitted_photo(store, submission_id, number)
    return Response(png, media_type="image/png", headers=HEADERS)


@router.post("/approvals/{submission_id}")
def approve(
    engine: TheEngine, user: Enroller, submission_id: str, approval: Form[approvals.Approval]
) -> None:
    approvals.approve(engine, user, submission_id, approval)


@router.delete("/approvals/{submission_id}")
def reject(store: TheStore, user: Enroller, submission_id: str) -> None:
    approvals.reject(store, user, submission_id)
