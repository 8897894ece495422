"""The web console and the kiosk: Jinja and htmx over the same services as the API."""
