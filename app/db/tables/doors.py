"""Buildings, doors and schedules."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.tables.base import Base, Uid


class Building(Base):
    __tablename__ = "buildings"
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    time_zone: Mapped[str]
    lockdown: Mapped[bool] = mapped_column(default=False, server_default=sa.false())


class Door(Base):
    __tablename__ = "doors"
    uid: Mapped[Uid]
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    mode: Mapped[str]
    false_accept_rate: Mapped[float]
    is_rate_chosen: Mapped[bool] = mapped_column(server_default=sa.false())  # or else its mode's
    liveness: Mapped[str]
    allow_badge_and_pin: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    learn_templates: Mapped[bool]
    lockout: Mapped[bool]
    time_zone: Mapped[str]
    rules: Mapped[list[Any]]
    lockdown: Mapped[bool] = mapped_column(default=False)
    frames_revision: Mapped[int] = mapped_column(default=0)
    # How much higher than the site's its strangers scored under an earlier model, in deviations.
    carried_shift: Mapped[float] = mapped_column(sa.Float, server_default="0")
    stranger_times: Mapped[list[Any]] = mapped_column(default=list)
    last_heartbeat_at: Mapped[datetime | None]
    faults: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")  # since when
    waiting_grant: Mapped[str | None]  # an event that the controller has yet to collect
    building: Mapped[str | None]
    open_schedule: Mapped[str | None]  # it stands open in these hours
    open_after_entry: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    open_until: Mapped[datetime | None]  # set by an admin
    evacuation: Mapped[str | None]  # what began it: "button" or "contact"
    evacuation_contact: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    camera_check_at: Mapped[datetime | None]  # when an installer last asked for live frames
    camera_sample: Mapped[dict[str, Any] | None]  # the measures of the latest such frame
    building_row: Mapped[Building | None] = relationship(
        primaryjoin="foreign(Door.building) == Building.id", viewonly=True
    )


class Schedule(Base):
    __tablename__ = "schedules"
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    periods: Mapped[list[Any]]
    holidays: Mapped[list[Any]]
