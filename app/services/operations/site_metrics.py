"""The metrics that are read from the database, so that every replica gives the same."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from app.db.tables.audit import Event
from app.policy.outcomes import REMOTE_UNLOCK, Decision
from app.services.doors.doors import all_doors
from app.services.notifications.receivers import list_receivers
from app.services.operations.alarms import current_alarms
from app.services.operations.restoring.present import BACKUP_MADE
from app.services.storage.store import Store


class SiteMetrics(Collector):
    def __init__(self, store: Store, *, doors_only: bool) -> None:
        self._store, self._doors_only = store, doors_only

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._doors()
        if not self._doors_only:
            yield from self._site()

    def _doors(self) -> Iterator[GaugeMetricFamily]:
        store, doors = self._store, all_doors(self._store)
        alarms = current_alarms(store, doors_only=self._doors_only)
        counts = Counter((one.kind, one.door_id or "") for one in alarms)
        yield _gauge("alarms", "Alarms that are on now.", ["kind", "door"], counts)
        alarmed = {one.door_id for one in alarms}
        for name, text, holds in (
            ("healthy", "It has no alarm.", [door.id not in alarmed for door in doors]),
            ("lockdown", "It is in a lockdown.", [door.lockdown_scope for door in doors]),
            ("held_open", "It stands open.", [door.held_open for door in doors]),
        ):
            values = {
                (door.id, door.building or ""): bool(value)
                for door, value in zip(doors, holds, strict=True)
            }
            yield _gauge(f"door_{name}", text, ["door", "building"], values)
        # concat() stops SQLite from scanning the whole log through the door's index.
        query = select(door_id := Event.door_id.concat(""), Event.decision, func.count())
        query = query.where(Event.time >= store.now() - timedelta(days=1))
        query = query.where(Event.reason != REMOTE_UNLOCK.reason).group_by(door_id, Event.decision)
        with store.database.reading() as db:
            found = {(door, decision): n for door, decision, n in db.execute(query)}
        visits = {(d.id, kind): found.get((d.id, kind), 0) for d in doors for kind in Decision}
        yield _gauge("door_visits", "Visits in the last 24 hours.", ["door", "decision"], visits)

    def _site(self) -> Iterator[GaugeMetricFamily]:
        store = self._store
        latest = select(Event.time).filter_by(reason=BACKUP_MADE).order_by(Event.number.desc())
        with store.database.reading() as db:
            made_at = db.scalar(latest.limit(1))
        age = (store.now() - made_at).total_seconds() if made_at else math.inf
        yield _gauge("backup_age_seconds", "Since the last `postern backup`.", [], {(): age})
        lags = {(one.id,): one.behind for one in list_receivers(store)}
        yield _gauge("receiver_lag", "Events that it has yet to be offered.", ["receiver"], lags)


def _gauge(
    name: str, text: str, labels: list[str], values: Mapping[Any, float]
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"postern_{name}", text, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric(label_values, value)
    return gauge
