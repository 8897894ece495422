"""MQTT, with Home Assistant's discovery messages."""

import hashlib
import json
import secrets
from queue import Empty, Queue
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from app.notify.messages import DoorState, Message, Undelivered

_TIMEOUT = 5.0
_DECISIONS = ["grant", "challenge", "retry", "deny"]
# A sensor for each fault that a door can have, with Home Assistant's device class.
_SENSORS = {
    "door_silent": ("Controller", "problem"),
    "camera_dead": ("Camera", "problem"),
    "panel_lost": ("Panel", "problem"),
    "door_forced": ("Forced open", "tamper"),
    "door_held_open": ("Held open", "problem"),
}


class Broker:
    """For mqtt[s]://[user:password@]host[:port][/prefix]."""

    def __init__(self, url: str) -> None:
        parts, answers = urlsplit(url), Queue[ReasonCode]()
        levels = [_level(unquote(level)) for level in parts.path.split("/") if level]
        self._prefix = "/".join(levels) or "postern"
        self._announced: set[DoorState] = set()
        self._status = f"{self._prefix}/status"
        # Every broker must accept an id of up to 23 letters and digits. Replicas need their own.
        client_id = f"postern{secrets.token_hex(8)}"
        # No reconnecting: it would send a grant again, long after, as though it were fresh.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False
        )
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.put(code)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if is_tls := parts.scheme == "mqtts":
            client.tls_set()
        try:
            client.connect(parts.hostname or "", parts.port or (8883 if is_tls else 1883))
            client.loop_start()
            code = answers.get(timeout=_TIMEOUT)
        except (OSError, Empty) as error:
            self.close()
            raise Undelivered(f"No answer ({type(error).__name__}).") from None
        if code.is_failure:
            self.close()
            raise Undelivered(f"The broker refused: {code}.")
        client.on_message = self._stay_online
        client.publish(self._status, "online", qos=1, retain=True)
        client.subscribe(self._status)

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def _stay_online(self, client: Client, _data: object, status: MQTTMessage) -> None:
        """Another replica has gone, but the site has not."""
        if status.payload == b"offline":
            client.publish(self._status, "online", qos=1, retain=True)

    def send(self, message: Message) -> None:
        if message["kind"] != "decision":
            self._publish(f"{self._prefix}/changes", json.dumps(message))
            return
        # Late events get their own topic, so no automation opens a door for someone long gone.
        topic = f"{self._door(message['door_id'])}/{'late' if message['late'] else 'event'}"
        self._publish(topic, json.dumps({"event_type": message["decision"], **message}))

    def announce(self, doors: list[DoorState], deleted: set[str]) -> None:
        for door_id in deleted - {door.id for door in doors}:
            for topic in self._retained(DoorState(door_id, "", False)):
                self._publish(topic, "", retain=True)
        for door in set(doors) - self._announced:
            for topic, payload in self._retained(door).items():
                self._publish(topic, payload, retain=True)
        self._announced = set(doors)

    def close(self) -> None:
        # A broker drops the will of a client that disconnects in good order.
        self._client.on_message = None
        self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _door(self, door_id: str) -> str:
        return f"{self._prefix}/doors/{_level(door_id)}"

    def _retained(self, door: DoorState) -> dict[str, str]:
        base = self._door(door.id)
        uid = f"postern_{hashlib.sha256(base.encode()).hexdigest()[:16]}"
        device = {"identifiers": [uid], "name": door.name, "manufacturer": "Postern"}
        entities: dict[str, dict[str, object]] = {
            "event": {"name": "Access", "state_topic": f"{base}/event", "event_types": _DECISIONS},
            "binary_sensor": {"name": "Lockdown", "state_topic": f"{base}/lockdown"},
        }
        topics = {}
        for kind, config in entities.items():
            config |= {"unique_id": f"{uid}_{kind}", "device": device}
            config["availability_topic"] = self._status
            topics[f"homeassistant/{kind}/{uid}/config"] = json.dumps(config)
        for fault, (name, device_class) in _SENSORS.items():
            sensor = {"name": name, "state_topic": f"{base}/{fault}", "device_class": device_class}
            shared = {"unique_id": f"{uid}_{fault}", "availability_topic": self._status}
            config = {**sensor, **shared, "device": device}
            topics[f"homeassistant/binary_sensor/{uid}_{fault}/config"] = json.dumps(config)
            topics[f"{base}/{fault}"] = "ON" if fault in door.faults else "OFF"
        return topics | {f"{base}/lockdown": "ON" if door.lockdown else "OFF"}

    def _publish(self, topic: str, payload: str, *, retain: bool = False) -> None:
        try:
            sent = self._client.publish(topic, payload, qos=1, retain=retain)
            sent.wait_for_publish(_TIMEOUT)
            if sent.is_published():
                return
        except RuntimeError:
            raise Undelivered("The connection was lost.") from None
        raise Undelivered("The broker did not acknowledge a message.")


def _level(text: str) -> str:
    """Escape text for one topic level, so that it holds no MQTT wildcard or separator."""
    return quote(text, safe="")
