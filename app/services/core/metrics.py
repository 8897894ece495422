"""This process's Prometheus metrics. No label holds user input."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.context_managers import Timer

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.decisions = Counter(
            "postern_decisions", "Answers given to doors.", ["decision", "reason"], registry=own
        )
        self.errors = Counter(
            "postern_errors", "API requests refused or failed.", ["code"], registry=own
        )
        self.waiting = Gauge(
            "postern_waiting", "Requests that hold photos.", ["queue"], registry=own
        )
        self.faces = Gauge("postern_faces", "People in the gallery.", registry=own)
        stages = Histogram(
            "postern_stage_seconds", "An attempt's time.", ["stage"], registry=own, buckets=_SECONDS
        )
        self._stage = cache(stages.labels)

    def timing(self, stage: str) -> Timer:
        return self._stage(stage).time()
