"""The JSON API's routes, other than a door's and the probes, in the order of its documentation."""

from app.api import (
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
