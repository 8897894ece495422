"""CompreFace's wire contract under /api/v1, as a thin adapter over app.services.subjects."""
