"""Hiding rows from every read that one request makes. Writes, and the gallery, see all rows."""

from collections.abc import Sequence
from contextvars import ContextVar

from sqlalchemy import event
from sqlalchemy.orm import ORMExecuteState, Session
from sqlalchemy.orm.util import LoaderCriteriaOption

visible_rows = ContextVar[Sequence[LoaderCriteriaOption]]("visible_rows", default=())


def restricted(session: Session) -> Session:
    """Add the current request's `visible_rows` to each of the session's queries."""
    if criteria := visible_rows.get():

        @event.listens_for(session, "do_orm_execute")
        def add_criteria(query: ORMExecuteState) -> None:
            query.statement = query.statement.options(*criteria)

    return session
