from app.services.storage.logs import append_line as append_line

LOGGED_CHANGES = frozenset[str]()
BACKUP_MADE = "backup_made"
