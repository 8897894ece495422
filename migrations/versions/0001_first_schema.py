"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("username", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("password_hash", sa.String(), nullable=True),
        sa.Column("last_sign_in_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_accounts")),
        sa.UniqueConstraint("username", name=op.f("uq_accounts_username")),
    )
    op.create_table(
        "doors",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("mode", sa.String(), nullable=False),
        sa.Column("false_accept_rate", sa.Double(), nullable=False),
        sa.Column("liveness", sa.String(), nullable=False),
        sa.Column("learn_templates", sa.Boolean(), nullable=False),
        sa.Column("lockout", sa.Boolean(), nullable=False),
        sa.Column("time_zone", sa.String(), nullable=False),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("lockdown", sa.Boolean(), nullable=False),
        sa.Column("frames_revision", _INTEGER, nullable=False),
        sa.Column("stranger_times", sa.JSON(), nullable=False),
        sa.Column("last_heartbeat_at", sa.DateTime(), nullable=True),
        sa.Column("waiting_grant", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_doors")),
        sa.UniqueConstraint("id", name=op.f("uq_doors_id")),
    )
    op.create_table(
        "employees",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("badge", sa.String(), nullable=True),
        sa.Column("pin_hash", sa.String(), nullable=True),
        sa.Column("consented_at", sa.DateTime(), nullable=True),
        sa.Column("consent_version", sa.String(), nullable=True),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.Column("suspended", sa.Boolean(), nullable=False),
        sa.Column("valid_from", sa.String(), nullable=True),
        sa.Column("valid_until", sa.String(), nullable=True),
        sa.Column("last_granted_at", sa.DateTime(), nullable=True),
        sa.Column("failures", _INTEGER, nullable=False),
        sa.Column("last_failure_at", sa.DateTime(), nullable=True),
        sa.Column("face_locked", sa.Boolean(), nullable=False),
        sa.Column("wrapped_key", sa.LargeBinary(), nullable=False),
        sa.Column("revision", _INTEGER, nullable=False),
        sa.Column("struggle", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_employees")),
        sa.UniqueConstraint("badge", name=op.f("uq_employees_badge")),
        sa.UniqueConstraint("id", name=op.f("uq_employees_id")),
    )
    op.create_index(op.f("ix_employees_revision"), "employees", ["revision"], unique=False)
    op.create_table(
        "erasures",
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("revision", _INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("employee_uid", name=op.f("pk_erasures")),
    )
    op.create_index(op.f("ix_erasures_revision"), "erasures", ["revision"], unique=False)
    op.create_table(
        "events",
        sa.Column("number", _INTEGER, autoincrement=False, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("door_id", sa.String(), nullable=True),
        sa.Column("employee_uid", sa.String(), nullable=True),
        sa.Column("decision", sa.String(), nullable=True),
        sa.Column("model_id", sa.String(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("liveness", sa.Double(), nullable=True),
        sa.Column("challenge_id", sa.String(), nullable=True),
        sa.Column("request_key", sa.String(), nullable=True),
        sa.Column("request_digest", sa.String(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("mac", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_events")),
        sa.UniqueConstraint("id", name=op.f("uq_events_id")),
    )
    op.create_index(op.f("ix_events_door_id_number"), "events", ["door_id", "number"], unique=False)
    op.create_index(
        op.f("ix_events_employee_uid_number"), "events", ["employee_uid", "number"], unique=False
    )
    op.create_index(op.f("ix_events_reason_number"), "events", ["reason", "number"], unique=False)
    op.create_index(op.f("ix_events_request_key"), "events", ["request_key"], unique=False)
    op.create_index(
        op.f("ix_events_time_door_id_decision"),
        "events",
        ["time", "door_id", "decision"],
        unique=False,
    )
    op.create_table(
        "groups",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_groups")),
    )
    op.create_table(
        "receivers",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("sealed_url", sa.LargeBinary(), nullable=False),
        sa.Column("sealed_secret", sa.LargeBinary(), nullable=False),
        sa.Column("wants", sa.JSON(), nullable=False),
        sa.Column("delivered_through", _INTEGER, nullable=False),
        sa.Column("failures", _INTEGER, nullable=False),
        sa.Column("last_error", sa.String(), nullable=True),
        sa.Column("next_attempt_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_receivers")),
    )
    op.create_table(
        "schedules",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("periods", sa.JSON(), nullable=False),
        sa.Column("holidays", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_schedules")),
    )
    op.create_table(
        "site",
        sa.Column("id", _INTEGER, autoincrement=False, nullable=False),
        sa.Column("generation", sa.String(), nullable=False),
        sa.Column("wrapped_secret", sa.LargeBinary(), nullable=False),
        sa.Column("revision", _INTEGER, nullable=False),
        sa.Column("model_checksum", sa.String(), nullable=False),
        sa.Column("model_file", sa.LargeBinary(), nullable=True),
        sa.Column("lockdown", sa.Boolean(), nullable=False),
        sa.Column("privacy", sa.JSON(), nullable=False),
        sa.Column("seeded_admin_digest", sa.String(), nullable=True),
        sa.Column("head_number", _INTEGER, nullable=False),
        sa.Column("head_link", sa.String(), nullable=False),
        sa.Column("anchor_number", _INTEGER, nullable=False),
        sa.Column("anchor_link", sa.String(), nullable=False),
        sa.Column("needs_scrub", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_site")),
    )
    op.create_table(
        "challenges",
        sa.Column("event_id", sa.String(), nullable=False),
        sa.Column("door_uid", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("is_answered", sa.Boolean(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["door_uid"], ["doors.uid"], name=op.f("fk_challenges_door_uid"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_challenges_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("event_id", name=op.f("pk_challenges")),
    )
    op.create_index(op.f("ix_challenges_door_uid"), "challenges", ["door_uid"], unique=False)
    op.create_index(
        op.f("ix_challenges_employee_uid"), "challenges", ["employee_uid"], unique=False
    )
    op.create_table(
        "confirmed_frames",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("door_uid", sa.String(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["door_uid"],
            ["doors.uid"],
            name=op.f("fk_confirmed_frames_door_uid"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_confirmed_frames_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_confirmed_frames")),
    )
    op.create_index(
        op.f("ix_confirmed_frames_door_uid"), "confirmed_frames", ["door_uid"], unique=False
    )
    op.create_index(
        op.f("ix_confirmed_frames_employee_uid"), "confirmed_frames", ["employee_uid"], unique=False
    )
    op.create_table(
        "granted_frames",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("event_id", sa.String(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_granted_frames_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_granted_frames")),
    )
    op.create_index(
        op.f("ix_granted_frames_employee_uid"), "granted_frames", ["employee_uid"], unique=False
    )
    op.create_index(op.f("ix_granted_frames_seen_at"), "granted_frames", ["seen_at"], unique=False)
    op.create_table(
        "kept_frames",
        sa.Column("event_id", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=True),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_kept_frames_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("event_id", name=op.f("pk_kept_frames")),
    )
    op.create_index(
        op.f("ix_kept_frames_employee_uid"), "kept_frames", ["employee_uid"], unique=False
    )
    op.create_index(op.f("ix_kept_frames_seen_at"), "kept_frames", ["seen_at"], unique=False)
    op.create_table(
        "keys",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("door_uid", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["door_uid"], ["doors.uid"], name=op.f("fk_keys_door_uid"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_keys_digest")),
    )
    op.create_index(op.f("ix_keys_door_uid"), "keys", ["door_uid"], unique=False)
    op.create_table(
        "lookalikes",
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("other_uid", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_lookalikes_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["other_uid"],
            ["employees.uid"],
            name=op.f("fk_lookalikes_other_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("employee_uid", "other_uid", name=op.f("pk_lookalikes")),
    )
    op.create_index(op.f("ix_lookalikes_other_uid"), "lookalikes", ["other_uid"], unique=False)
    op.create_table(
        "lost_badges",
        sa.Column("badge", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_lost_badges_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("badge", name=op.f("pk_lost_badges")),
    )
    op.create_index(
        op.f("ix_lost_badges_employee_uid"), "lost_badges", ["employee_uid"], unique=False
    )
    op.create_table(
        "memberships",
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("group_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_memberships_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["group_id"], ["groups.id"], name=op.f("fk_memberships_group_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("employee_uid", "group_id", name=op.f("pk_memberships")),
    )
    op.create_index(op.f("ix_memberships_group_id"), "memberships", ["group_id"], unique=False)
    op.create_table(
        "photos",
        sa.Column("uid", sa.String(), nullable=False),
        sa.Column("employee_uid", sa.String(), nullable=False),
        sa.Column("number", _INTEGER, nullable=False),
        sa.Column("is_learned", sa.Boolean(), nullable=False),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("sealed_crop", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["employee_uid"],
            ["employees.uid"],
            name=op.f("fk_photos_employee_uid"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("pk_photos")),
    )
    op.create_index(op.f("ix_photos_employee_uid"), "photos", ["employee_uid"], unique=False)
    op.create_table(
        "tickets",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("account_uid", sa.String(), nullable=True),
        sa.Column("door_uid", sa.String(), nullable=True),
        sa.Column("time_zone", sa.String(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account_uid"],
            ["accounts.uid"],
            name=op.f("fk_tickets_account_uid"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["door_uid"], ["doors.uid"], name=op.f("fk_tickets_door_uid"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_tickets")),
    )
    op.create_index(op.f("ix_tickets_account_uid"), "tickets", ["account_uid"], unique=False)
    op.create_index(op.f("ix_tickets_door_uid"), "tickets", ["door_uid"], unique=False)
    op.create_table(
        "embeddings",
        sa.Column("photo_uid", sa.String(), nullable=False),
        sa.Column("model_id", sa.String(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["photo_uid"], ["photos.uid"], name=op.f("fk_embeddings_photo_uid"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("photo_uid", "model_id", name=op.f("pk_embeddings")),
    )
