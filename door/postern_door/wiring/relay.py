"""A relay that works the lock."""

from gpiozero import DigitalOutputDevice


class Relay:
    def __init__(self, pin: int, seconds: float, *, active_low: bool) -> None:
        self._output = DigitalOutputDevice(pin, active_high=not active_low, initial_value=False)
        self.pulse_seconds = seconds

    def unlock_for(self, seconds: float) -> None:
        """A separate thread locks again, so a stalled request cannot keep the door open."""
        if seconds > 0:
            self._output.blink(on_time=seconds, off_time=0, n=1)
        else:
            self._output.off()

    def close(self) -> None:
        self._output.off()
        self._output.close()
