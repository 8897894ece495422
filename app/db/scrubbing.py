"""Removing all traces of deleted rows from SQLite's files."""

from app.db.database import Database

_PERSONAL_TABLES = ("employees", "lost_badges", "subjects", "invitations", "directory_users")
_QUICK_ROWS = 5000  # writing these afresh holds the doors for under a tenth of a second


def scrub(database: Database, *, at_any_size: bool = True) -> bool:
    """False if a reader blocks it, or if large tables were left for later.

    secure_delete misses the stale copies that rebalancing leaves in a page's unused space,
    so the tables with names and wrapped keys are written afresh.
    """
    if not database.is_sqlite:
        return True
    with database.raw_writer() as connection:
        cursor = connection.cursor()
        rows = " + ".join(f"(SELECT count(*) FROM {table})" for table in _PERSONAL_TABLES)
        cursor.execute(f"SELECT {rows}")
        rewrites = cursor.fetchall()[0][0] <= _QUICK_ROWS or at_any_size
        for statement in ("PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE"):
            cursor.execute(statement)
        for table in _PERSONAL_TABLES if rewrites else ():
            cursor.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
            cursor.execute(f"DELETE FROM {table}")
            cursor.execute(f"INSERT INTO {table} SELECT * FROM kept")
            cursor.execute("DROP TABLE kept")
        connection.commit()
        cursor.execute("PRAGMA busy_timeout = 250")  # doors wait meanwhile
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return cursor.fetchall()[0][0] == 0 and rewrites
