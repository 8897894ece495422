"""Every route of the JSON API, in the order of its documentation."""

from app.api import (
    access,
    admin,
    buildings,
    controllers,
    doors,
    employees,
    events,
    health,
    imports,
    rules,
    subjects,
    verify,
)

ROUTERS = [
    access.router,
    controllers.router,
    verify.router,
    employees.router,
    imports.router,
    doors.router,
    buildings.router,
    rules.router,
    events.router,
    subjects.router,
    admin.router,
    health.router,
]
