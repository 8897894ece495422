"""SCIM's users, to and from the directory's services."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError
from scim2_models import Meta
from sqlalchemy import Select, select

from app.db.folding import caseless
from app.db.tables.directory import DirectoryUser
from app.db.tables.people import Employee
from app.scim.schemas import EnterpriseUser, Person
from app.services.core.errors import Invalid
from app.services.directory.users import SentUser

_LONGEST = 500  # PostgreSQL cannot index a much longer text


def candidates(wanted: Mapping[str, str]) -> Select[DirectoryUser, bool]:
    """At least the users who have these values, each with whether they are suspended."""
    indexed = {
        "id": DirectoryUser.uid,
        "username": DirectoryUser.user_name,
        "externalid": DirectoryUser.external_id,
        "employeenumber": DirectoryUser.employee_number,
    }
    if caseless(wanted.get("emails.type", "")) == "work":
        indexed["emails.value"] = DirectoryUser.email
    query = select(DirectoryUser, Employee.suspended).join(Employee)
    tests = (indexed[name] == caseless(wanted[name]) for name in wanted.keys() & indexed)
    return query.where(*tests).order_by(DirectoryUser.created_at, DirectoryUser.uid)


def as_resource(row: DirectoryUser, is_suspended: bool = True) -> Person:
    user = _stored_user(row) or Person.model_validate(
        {
            "id": row.uid,
            "userName": row.user_name,
            "externalId": row.external_id,
            "active": row.is_active,
        }
    )
    if user.active is False and not is_suspended:  # lifted while no `scim` key was live
        user.active = True
    times = {"created": row.created_at, "last_modified": row.changed_at}
    user.meta = Meta.model_validate({"resource_type": "User", "version": str(row.version), **times})
    return user


def _stored_user(row: DirectoryUser) -> Person | None:
    """None if its document is damaged. The directory's next update then writes it again."""
    with suppress(ValidationError):
        if (user := Person.model_validate(row.document | {"id": row.uid})).user_name:
            return user
    return None


def as_sent(user: Person) -> SentUser:
    emails = [one for one in user.emails or [] if one.value]
    at_work = [one.value for one in emails if caseless(one.type or "") == "work"]
    best = [one.value for one in emails if one.primary] + at_work + [one.value for one in emails]
    names, enterprise = [user.display_name], user[EnterpriseUser]
    if name := user.name:
        names += [" ".join(filter(None, (name.given_name, name.family_name))), name.formatted]
    document = user.model_dump(mode="json")
    sent = SentUser(
        document={k: v for k, v in document.items() if k not in ("id", "meta", "schemas")},
        user_name=user.user_name or "",
        external_id=user.external_id,
        employee_number=enterprise.employee_number if enterprise else None,
        work_email=at_work[0] if at_work else None,
        active=user.active,
        name=next((one for one in names if one and one.strip()), None),
        email=best[0] if best else None,
    )
    if not sent.user_name.strip():
        raise Invalid("invalid_field", "it cannot be blank.", field="userName")
    if any(len(one) > _LONGEST for one in (*sent.ids, sent.work_email or "")):
        raise Invalid("invalid_field", f"An id or email is over {_LONGEST} characters.")
    return sent
