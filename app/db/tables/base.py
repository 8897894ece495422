"""The base class and the keys that the tables share."""

import uuid
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from sqlalchemy import ForeignKey
from sqlalchemy.orm import DeclarativeBase, mapped_column, relationship

from app.db.tables.column_types import Json, Text, UtcTime, is_unreadable


def new_uid() -> str:
    return uuid.uuid4().hex


class Base(DeclarativeBase):
    type_annotation_map = {
        datetime: UtcTime,
        str: Text,
        int: sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        list[Any]: Json(list),
        dict[str, Any]: Json(dict),
    }
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )

    def unreadable_columns(self) -> list[str]:
        """Of those that are loaded."""
        return [name for name, value in vars(self).items() if is_unreadable(value)]


def belongs_to(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")


def children(**options: Any) -> Any:
    return relationship(cascade="all, delete-orphan", passive_deletes=True, **options)


Uid = Annotated[str, mapped_column(primary_key=True, default=new_uid)]
# All data derived from a person has this foreign key, so deleting them cascades to it.
OfEmployee = Annotated[str, mapped_column(belongs_to("employees.uid"), index=True)]
OfDoor = Annotated[str, mapped_column(belongs_to("doors.uid"), index=True)]
