"""Sending events to webhooks and MQTT brokers. It knows nothing of the database."""
