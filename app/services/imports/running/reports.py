"""Each import's report, stored as it runs so that it can be found again."""

import json
import time
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import case, delete, select
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.tables.imports import ImportRow, ImportRun
from app.services.core.errors import NotFound
from app.services.imports.rosters.columns import Column
from app.services.imports.running.run import Import
from app.services.imports.running.verdicts import ERASED, RowVerdict
from app.services.people.erased_ids import NAMING_OTHERS, id_digest, were_erased
from app.services.people.suspensions import still_suspended
from app.services.storage.store import Store

_KEPT = {False: timedelta(days=30), True: timedelta(days=1)}  # by whether it was a dry run
_SAVE_EVERY = 0.5  # seconds
_SILENCE = timedelta(minutes=5)  # after which its process must have died
_LISTED = 50
_URGENCY = {"refused": 0, "suspended": 1, "skipped": 2, "updated": 3, "enrolled": 4, "unchanged": 5}


class Summary(BaseModel):
    id: str
    started_at: datetime
    state: Literal["running", "done", "interrupted"]
    dry_run: bool
    total: int = Field(description="The number of verdicts, once it is done.")
    counts: dict[str, int]
    columns: list[Column] = Field(description="Which column was taken for what.")
    ignored_columns: list[str]


class Report(Summary):
    rows: list[RowVerdict]


def begin(job: Import) -> None:
    plan = job.plan
    with job.store.writing() as write:
        run = ImportRun(uid=job.id, started_at=write.now, saved_at=write.now, total=plan.total)
        run.is_dry_run, run.state, run.counts = plan.options.dry_run, "running", {}
        headings = [column.model_dump() for column in plan.roster.columns]
        run.sealed_columns = write.secret.seal(json.dumps(headings).encode(), "import", job.id)
        write.db.add(run)


def recorded(job: Import) -> Generator[RowVerdict, None, None]:
    """Run an import that has begun. Closing this early leaves its report interrupted."""
    unsaved: list[RowVerdict] = []
    state, due = "interrupted", time.monotonic() + _SAVE_EVERY
    try:
        for verdict in job:
            unsaved.append(verdict)
            # An erasure clears the rows that name other people, so those must not wait in memory.
            if time.monotonic() > due or len(unsaved) >= 500 or verdict.code in NAMING_OTHERS:
                _save(job, unsaved, "running")
                unsaved, due = [], time.monotonic() + _SAVE_EVERY
            yield verdict
        state = "done"
    finally:
        _save(job, unsaved, state)


def _save(job: Import, verdicts: list[RowVerdict], state: str) -> None:
    with job.store.writing() as write:
        run, secret = write.db.get_one(ImportRun, job.id), write.secret
        erased = were_erased(write.db, secret, [one.id for one in verdicts])
        for number, one in enumerate(verdicts, sum(run.counts.values())):
            row = ImportRow(run_uid=job.id, number=number, row=one.row)
            row.result, row.code = one.result, one.code
            if one.id not in erased:
                row.id_digest, text = id_digest(secret, one.id), json.dumps([one.id, one.detail])
                row.sealed = secret.seal(text.encode(), "import", job.id, str(number))
            write.db.add(row)
        run.counts = dict(Counter(run.counts) + Counter(one.result for one in verdicts))
        run.state, run.saved_at = state, write.now


def list_imports(store: Store) -> list[Summary]:
    """The latest, newest first."""
    with store.database.reading() as db:
        runs = db.scalars(select(ImportRun).order_by(ImportRun.started_at.desc()).limit(_LISTED))
        return [_summary(store, run) for run in runs]


def get_summary(store: Store, import_id: str) -> Summary:
    with store.database.reading() as db:
        return _summary(store, _find(db, import_id))


def get_report(store: Store, import_id: str, most: int | None = None) -> Report:
    """With `most`, only that many rows, beginning with those that need attention."""
    rows = select(ImportRow).filter_by(run_uid=import_id).limit(most)
    rows = rows.order_by(case(_URGENCY, value=ImportRow.result)) if most else rows
    with store.database.reading() as db:
        summary = _summary(store, _find(db, import_id))
        found = db.scalars(rows.order_by(ImportRow.row.nulls_last(), ImportRow.number))
        return Report(**dict(summary), rows=[_verdict(store, row) for row in found])


def count_reinstatable(store: Store, import_id: str) -> int:
    with store.database.reading() as db:
        return len(still_suspended(db, import_id))


def forget_old_reports(store: Store) -> None:
    for is_dry_run, kept in _KEPT.items():
        old = select(ImportRun.uid).filter_by(is_dry_run=is_dry_run)
        with store.database.reading() as db:
            uids = db.scalars(old.where(ImportRun.saved_at < store.now() - kept)).all()
        for uid in uids:
            with store.writing() as write:
                write.db.execute(delete(ImportRun).filter_by(uid=uid))


def _find(db: Session, import_id: str) -> ImportRun:
    if run := db.get(ImportRun, import_id):
        return run
    raise NotFound("import_not_found", "No import has this id, or its report is no longer kept.")


def _summary(store: Store, run: ImportRun) -> Summary:
    columns = []
    with suppress(*DAMAGED):
        columns = json.loads(store.secret.open(run.sealed_columns, "import", run.uid))
    is_dead = run.state == "running" and store.now() - run.saved_at > _SILENCE
    return Summary(
        id=run.uid,
        started_at=run.started_at,
        state="interrupted" if is_dead else run.state,
        dry_run=run.is_dry_run,
        total=run.total,
        counts=run.counts,
        columns=columns,
        ignored_columns=[one["heading"] for one in columns if not one["field"]],
    )


def _verdict(store: Store, row: ImportRow) -> RowVerdict:
    id, detail = "", ERASED if row.code == "erased" else "An erasure removed this row's details."
    if row.sealed:
        try:
            text = store.secret.open(row.sealed, "import", row.run_uid, str(row.number))
            id, detail = json.loads(text)
        except DAMAGED:
            detail = "This row's details are damaged."
    return RowVerdict(row=row.row, id=id, result=row.result, code=row.code, detail=detail)
