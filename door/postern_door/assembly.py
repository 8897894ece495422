"""From the options to a controller whose threads are running."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from gpiozero import GPIOZeroError

from postern_door.cameras.sources import choose_camera
from postern_door.controller import Controller
from postern_door.evacuation import EvacuationWatch
from postern_door.faults import SetupError
from postern_door.heartbeat import Heartbeat
from postern_door.options import Options
from postern_door.outages import OutageJournal
from postern_door.server import Server
from postern_door.wiring.cards import CardFormat
from postern_door.wiring.contact import Contact, switch
from postern_door.wiring.entrance import Entrance
from postern_door.wiring.keyboard import KeyboardReader
from postern_door.wiring.osdp_reader import OsdpPanel
from postern_door.wiring.relay import Relay
from postern_door.wiring.wiegand import WiegandPanel, WiegandReader


@contextmanager
def assemble(options: Options) -> Iterator[Controller]:
    _check(options)
    with ExitStack() as stack:
        try:
            controller = _start(options, stack)
        except GPIOZeroError as error:
            raise SetupError(f"Cannot use the GPIO pins: {error}") from None
        yield controller


def _check(options: Options) -> None:
    if options.pass_through and not (options.wiegand or options.osdp):
        raise SetupError("--pass-through needs a panel to decide: give --wiegand or --osdp.")
    if options.exit_button is not None and options.contact is None:
        raise SetupError("--exit-button only explains an open door, so it needs --contact.")
    if (options.osdp_install or options.osdp_key_file) and not options.osdp:
        raise SetupError("--osdp-install and --osdp-key-file need --osdp.")


def _start(options: Options, stack: ExitStack) -> Controller:
    server = Server(options.url, options.door_id, options.key, options.timeout)
    stack.callback(server.close)
    camera = stack.enter_context(
        choose_camera(options.camera, options.camera_timeout, options.camera_cert)
    )
    entrance = _wire(options, stack)
    # Badges that an earlier run passed are logged even if this one passes none.
    path = _state_dir(options) / "outages.db"
    acts_alone = options.pass_through or options.evacuation is not None
    journal = OutageJournal(path if acts_alone or os.access(path, os.F_OK) else None)
    stack.callback(journal.close)
    heartbeat = Heartbeat(server, camera, entrance, journal)
    controller = Controller(
        server, camera, entrance, heartbeat, journal, options.near, options.pass_through
    )
    if options.reader:
        stack.enter_context(WiegandReader(options.reader, entrance.cards, controller.present))
    if options.keyboard:
        stack.enter_context(KeyboardReader(options.keyboard, controller.present))
    if entrance.evacuation_switch:
        stack.enter_context(EvacuationWatch(entrance, journal))
    stack.enter_context(heartbeat)
    return controller


def _wire(options: Options, stack: ExitStack) -> Entrance:
    cards = CardFormat(
        options.card_bits, options.facility, options.one_number, options.badge_digits
    )
    entrance = Entrance(cards=cards)
    if options.relay is not None:
        relay = Relay(options.relay, options.pulse, active_low=options.invert_relay)
        entrance.relay = stack.enter_context(closing(relay))
    if options.wiegand:
        lines = WiegandPanel(options.wiegand, inverted=options.invert_wiegand)
        entrance.panels.append(stack.enter_context(closing(lines)))
    if options.osdp:
        key_file = options.osdp_key_file or _state_dir(options) / "osdp.key"
        bus = options.osdp, options.osdp_baud, options.osdp_address
        entrance.panels.append(stack.enter_context(OsdpPanel(*bus, key_file, options.osdp_install)))
    if options.contact is not None:
        contact = Contact(options.contact, options.exit_button, options.pulse, options.held_open)
        entrance.contact = stack.enter_context(closing(contact))
    if options.evacuation is not None:
        entrance.evacuation_switch = stack.enter_context(switch(options.evacuation))
    return entrance


def _state_dir(options: Options) -> Path:
    usual = Path("~/.local/state/postern-door", quote(options.door_id, safe=""))
    return options.state_dir or usual.expanduser()
