"""Finding the person whom someone means by a name or an id."""

from contextlib import suppress

from app.services.core.errors import Invalid, NotFound
from app.services.people.employees import EmployeeFilter, as_enrolled, get_employee, list_employees
from app.services.storage.store import Store

_NAMED = 5


def person_meant(store: Store, typed: str, field: str = "employee_id") -> str:
    """Their id. It is refused unless exactly one person fits."""
    with suppress(NotFound):
        return get_employee(store, as_enrolled(store, typed)).id
    filters = (EmployeeFilter(search=typed[:200], visitor=kind) for kind in (False, True))
    found = [one for each in filters for one in list_employees(store, each, None, _NAMED).items]
    exact = [one for one in found if one.name.casefold() == typed.casefold()]
    if len(exact or found) == 1:
        return (exact or found)[0].id
    if not found:
        raise Invalid("invalid_field", f"nobody has the name or id '{typed}'.", field=field)
    names = ", ".join(f"{one.name} ({one.id})" for one in (exact or found)[:_NAMED])
    raise Invalid("invalid_field", f"several people fit. Give an id: {names}.", field=field)
