"""Noticing which journalled rows a transaction changes, so that no service has to report them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, event, inspect, select, true, tuple_
from sqlalchemy.orm import Mapper, ORMExecuteState, Session, object_session

from app.db.tables.base import Base
from app.services.storage.journal import tables
from app.services.storage.journal.tables import JOURNALLED, Key, Row, columns_of

_Touched = defaultdict[Table, set[Key]]
_AT_ONCE = 500


def watch(db: Session) -> None:
    db.info["touched"] = _Touched(set)


def changed_rows(db: Session) -> Iterator[Row]:
    """Each row that the transaction has touched, as it now is."""
    db.flush()
    for table, touched in db.info["touched"].items():
        keys = list(touched)
        for batch in (keys[at : at + _AT_ONCE] for at in range(0, len(keys), _AT_ONCE)):
            rows = tables.read_rows(db.connection(), table, tuple_(*table.primary_key).in_(batch))
            found = {key: values for _, key, values in rows}
            yield from ((table.name, key, found.get(key)) for key in batch)


def _watching(row: Base) -> _Touched | None:
    db = object_session(row) if row.__tablename__ in JOURNALLED else None
    return db.info.get("touched") if db else None


def _table(row: Base) -> Table:
    return Base.metadata.tables[row.__tablename__]


@event.listens_for(Base, "after_insert", propagate=True)
def _inserted(mapper: Mapper[Any], _: Connection, row: Base) -> None:
    if (touched := _watching(row)) is not None:
        touched[_table(row)].add(tuple(mapper.primary_key_from_instance(row)))


@event.listens_for(Base, "after_update", propagate=True)
def _updated(mapper: Mapper[Any], db: Connection, row: Base) -> None:
    if _watching(row) is not None:
        state, names = inspect(row), columns_of(_table(row)).keys()
        assigned = names - state.unmodified_intersection(names)
        if any(state.attrs[name].history.has_changes() for name in assigned):
            _inserted(mapper, db, row)


@event.listens_for(Base, "before_delete", propagate=True)
def _deleting(mapper: Mapper[Any], db: Connection, row: Base) -> None:
    if (touched := _watching(row)) is not None:
        table, key = _table(row), tuple(mapper.primary_key_from_instance(row))
        _note(db, touched, table, tuple_(*table.primary_key).in_([key]), {}, cascades=True)


@event.listens_for(Session, "do_orm_execute")
def _changing_many(query: ORMExecuteState) -> None:
    if not (query.is_update or query.is_delete) or "touched" not in query.session.info:
        return
    statement: Any = query.statement
    if (table := Base.metadata.tables[statement.table.name]).name not in JOURNALLED:
        return
    given: Any = query.parameters or {}
    if query.is_update:  # SQLAlchemy has no public way to ask what an UPDATE sets
        names = {getattr(one, "key", one) for one in statement._values or given[0]}
        if not names & columns_of(table).keys() - set(table.primary_key.columns.keys()):
            return
    query.session.flush()
    where = true() if statement.whereclause is None else statement.whereclause
    db, touched = query.session.connection(), query.session.info["touched"]
    _note(
        db, touched, table, where, {} if query.is_executemany else given, cascades=query.is_delete
    )


def _note(
    db: Connection,
    touched: _Touched,
    table: Table,
    where: ColumnElement[bool],
    given: Any,
    *,
    cascades: bool,
) -> None:
    """Before a statement runs, note the rows that it will change."""
    keys = set(map(tuple, db.execute(select(*table.primary_key).where(where), given)))
    touched[table] |= keys
    for child in tables.journalled_tables() if keys and cascades else ():
        for link in (link for link in child.foreign_keys if link.references(table)):
            theirs = link.parent.in_(select(link.column).where(where))
            _note(db, touched, child, theirs, given, cascades=True)
