"""The command's options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


_CAMERA, _RELAY, _CARDS = "Camera", "Relay and door contact", "Cards and Wiegand"
_OSDP, _OUTAGES = "OSDP", "Outages"
_Pins = tuple[int, int] | None


@dataclass(frozen=True)
class Options:
    door_id: Annotated[str, Argument(metavar="DOOR")]
    key: Annotated[str, Option(envvar="POSTERN_KEY", help="The door's key.")]
    url: Annotated[str, Option(envvar="POSTERN_URL", help="The server.")] = "http://127.0.0.1:8000"
    timeout: Annotated[float, Option(min=0.1, max=10, help="Seconds to wait for an answer.")] = 3

    camera: Annotated[
        str,
        _in(
            _CAMERA,
            "A USB camera's number, an RTSP, MJPEG or snapshot URL, or a folder.",
            envvar="POSTERN_CAMERA",
        ),
    ] = "0"
    camera_cert: Annotated[
        Path | None, _in(_CAMERA, "An HTTPS camera's own certificate, as PEM.")
    ] = None
    near: Annotated[
        float,
        _in(_CAMERA, "A face's least size, as a share of the frame's shorter side.", min=0, max=1),
    ] = 0.2
    camera_timeout: Annotated[
        float, _in(_CAMERA, "Seconds without a frame until it counts as dead.", min=1, max=60)
    ] = 5

    relay: Annotated[int | None, _in(_RELAY, "The relay's GPIO pin (BCM numbering).", min=0)] = None
    invert_relay: Annotated[bool, _in(_RELAY, "It is active low.", "--invert-relay")] = False
    pulse: Annotated[float, _in(_RELAY, "Seconds unlocked.", min=0.05, max=60)] = 3
    contact: Annotated[int | None, _in(_RELAY, "The door contact's pin.", min=0)] = None
    exit_button: Annotated[int | None, _in(_RELAY, "The request-to-exit pin.", min=0)] = None
    held_open: Annotated[float, _in(_RELAY, "Seconds that it may stand open.", min=1)] = 30
    evacuation: Annotated[int | None, _in(_RELAY, "The evacuation contact's pin.", min=0)] = None

    wiegand: Annotated[_Pins, _in(_CARDS, "The pins of D0 and D1 to a panel.")] = None
    invert_wiegand: Annotated[
        bool, _in(_CARDS, "Those pins drive transistors, and rest low.", "--invert-wiegand")
    ] = False
    reader: Annotated[_Pins, _in(_CARDS, "The pins of D0 and D1 from a reader.")] = None
    keyboard: Annotated[
        Path | None, _in(_CARDS, "The input device of a reader that types like a keyboard.")
    ] = None
    card_bits: Annotated[int, _in(_CARDS, "The cards' format: 26, 34, 35 or 37.")] = 26
    facility: Annotated[
        int | None, _in(_CARDS, "The facility code of badges that are only a card number.", min=0)
    ] = None
    one_number: Annotated[
        bool, _in(_CARDS, "Read a card as one number, not as FACILITY:CARD.", "--one-number")
    ] = False
    badge_digits: Annotated[
        int, _in(_CARDS, "Pad the number that is read with zeros.", min=0, max=20)
    ] = 0

    osdp: Annotated[str | None, _in(_OSDP, "The serial port of a panel's RS-485 bus.")] = None
    osdp_address: Annotated[int, _in(_OSDP, "Our address on it.", min=0, max=126)] = 0
    osdp_baud: Annotated[int, _in(_OSDP, "Its speed.", min=9600, max=230400)] = 9600
    osdp_key_file: Annotated[
        Path | None, _in(_OSDP, "The Secure Channel key; osdp.key in --state-dir by default.")
    ] = None
    osdp_install: Annotated[
        bool, _in(_OSDP, "While there is no key, let the panel set one.", "--osdp-install")
    ] = False

    pass_through: Annotated[
        bool,
        _in(_OUTAGES, "Pass badges to the panel when server or camera is down.", "--pass-through"),
    ] = False
    state_dir: Annotated[
        Path | None,
        _in(
            _OUTAGES,
            "For what outlasts a restart; ~/.local/state/postern-door/DOOR by default.",
            envvar="STATE_DIRECTORY",
        ),
    ] = None
