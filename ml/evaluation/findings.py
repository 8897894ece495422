"""Everything that a report says about a model on one set of faces."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from ml.evaluation import metrics
from ml.evaluation.embedded import Embedded
from ml.evaluation.metrics import fnir, fnmr, share, threshold_at
from ml.evaluation.protocol import Protocol, Trials, run_trials
from ml.matching.scores import sample_mean
from ml.models.model_file import Model
from ml.types import Indices

FMR, FPIR = 1e-4, 1e-2
_TRIALS_TO_SHOW_FMR = 30_000
Damaged = dict[str, tuple[Indices, Embedded]]


@dataclass(frozen=True)
class Study:
    model: Model
    protocol: Protocol
    clean: Embedded
    damaged: Damaged  # by kind: rows of the protocol, and their embeddings with that damage
    groups: dict[str, str]

    @cached_property
    def trials(self) -> Trials:
        return run_trials(self.protocol, self.model, self.clean)

    @cached_property
    def threshold(self) -> float:
        return threshold_at(self.trials.scores[~self.trials.genuine], FMR)

    @cached_property
    def all_damaged(self) -> tuple[Indices, Embedded]:
        rows, embedded = zip(*self.damaged.values(), strict=True)
        return np.concatenate(rows), Embedded.joined(list(embedded))

    def trials_of(self, probes: tuple[Indices, Embedded]) -> Trials:
        return run_trials(self.protocol, self.model, self.clean, probes=probes)

    def findings(self) -> dict[str, Any]:
        trials, impostors = self.trials, int((~self.trials.genuine).sum())
        few = f"{impostors:,} impostor trials cannot show a false match rate of {FMR:g}."
        return {
            "model": self.model.id,
            "method": self.model.training.method,
            "people": len(self.protocol.people),
            "enrolled": len(self.protocol.enrolled),
            "enrolment_photos": self.protocol.enrol,
            "photos_without_face": int((~self.clean.has_face).sum()),
            "genuine_trials": int(trials.genuine.sum()),
            "impostor_trials": impostors,
            "notes": [few] if impostors < _TRIALS_TO_SHOW_FMR else [],
            "fnmr_at_fmr_1e-4": fnmr(trials, FMR),
            "fnir_at_fpir_1e-2": fnir(trials, FPIR),
            "equal_error_rate": metrics.equal_error_rate(trials),
            "det": self._det(),
            "by_gallery_size": self._by_gallery_size(),
            "by_enrolment_photos": self._by_enrolment_photos(),
            "calibration": self.calibration(),
            "uncertainty": self.uncertainty(),
            "by_damage": self.by_damage(),
            "by_group": self._by_group(),
        }

    def _det(self) -> list[dict[str, float]]:
        genuine, impostor = (
            self.trials.scores[m] for m in (self.trials.genuine, ~self.trials.genuine)
        )
        rates = np.geomspace(min(1 / len(impostor), 0.1), 0.5, 40)
        thresholds = np.quantile(impostor, 1 - rates, method="higher")
        misses = (genuine[:, None] <= thresholds).mean(axis=0)
        return [{"fmr": float(a), "fnmr": float(b)} for a, b in zip(rates, misses, strict=True)]

    def _by_gallery_size(self) -> list[dict[str, Any]]:
        """Pools disjoint galleries of each size. Whoever is outside one is a stranger to it."""
        trials, most, rows = self.trials, len(self.protocol.enrolled), []
        for size in sorted({most, *(n for n in (1, 10, 50, 200, 1000) if n < most)}):

            def pooled(table: np.ndarray, size: int = size) -> np.ndarray:
                return table[:, : most // size * size].reshape(-1, size)

            owners = np.repeat(trials.owners, most // size)
            pool = replace(
                trials, scores=pooled(trials.scores), genuine=pooled(trials.genuine), owners=owners
            )
            curve = {f"{rate:g}": fnir(pool, rate) for rate in (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)}
            rows += [{"people": size, "fnir_by_fpir": curve}] if all(curve.values()) else []
        return rows

    def _by_enrolment_photos(self) -> list[dict[str, Any]]:
        counts = range(1, self.protocol.enrol + 1)
        each = (run_trials(self.protocol, self.model, self.clean, photos=n) for n in counts)
        return [{"photos": n, "fnmr": fnmr(one, FMR)} for n, one in zip(counts, each, strict=True)]

    def calibration(self, probes: tuple[Indices, Embedded] | None = None) -> dict[str, Any] | None:
        """Of the probability that the best candidate is right, before any site calibration."""
        trials = run_trials(
            self.protocol, self.model, self.clean, probes=probes, summary=sample_mean
        )
        if trials.is_staff.all():  # half the people then stand in as strangers to the rest
            if not (half := len(self.protocol.enrolled) // 2):
                return None
            scores, genuine = trials.scores[:, :half], trials.genuine[:, :half]
            trials = replace(trials, scores=scores, genuine=genuine)
        spreads = trials.uncertainty[:, None], trials.template_spreads[: trials.scores.shape[1]]
        log_ratios = self.model.calibration.evidence.log_ratio(
            trials.scores.clip(min=-10), *spreads
        )
        stranger = np.full((len(log_ratios), 1), np.log(log_ratios.shape[1]))
        probability = softmax(np.hstack([log_ratios, stranger]), axis=1)[:, :-1].max(axis=1)
        is_right = trials.genuine[np.arange(len(probability)), trials.scores.argmax(axis=1)]
        attempts = (
            probability,
            is_right & (probability > 1e-30),
            metrics.balanced(trials.is_staff),
        )
        return {
            "error": metrics.calibration_error(*attempts),
            "log_loss": metrics.log_loss(*attempts),
            "bins": metrics.reliability(*attempts),
        }

    def uncertainty(self) -> dict[str, Any]:
        """How well each sign of doubt predicts a miss, among staff probes with a face."""
        probes = [(self.protocol.probe_rows, self.clean[self.protocol.probe_rows])]
        rows, embedded = zip(*probes, *self.damaged.values(), strict=True)
        owners = self.protocol.owners[np.concatenate(rows)]
        seen = Embedded.joined(list(embedded))
        wanted = np.isin(owners, self.protocol.enrolled) & seen.has_face
        trials, seen = self.trials_of((np.concatenate(rows)[wanted], seen[wanted])), seen[wanted]
        missed = trials.scores[trials.genuine] <= self.threshold
        doubts = {
            "spread": trials.uncertainty,
            "detector_score": -seen.detector_score,
            "length": -seen.length,
            **({"gate": seen.doubt} if self.model.gate else {}),
        }
        discards = np.linspace(0, 0.5, 11)
        kept = np.maximum((len(missed) * (1 - discards)).astype(int), 1)
        return {
            "auroc": {name: metrics.auroc(missed, doubt) for name, doubt in doubts.items()},
            "discarded": discards.tolist(),
            "fnmr_after_discarding": {
                name: (missed[np.argsort(doubt)].cumsum()[kept - 1] / kept).tolist()
                for name, doubt in doubts.items()
                if len(missed) and np.ptp(doubt)
            },
        }

    def by_damage(self) -> list[dict[str, Any]]:
        kinds = self.damaged | ({"all": self.all_damaged} if self.damaged else {})
        return [self._at_threshold(kind, self.trials_of(probes)) for kind, probes in kinds.items()]

    def _by_group(self) -> list[dict[str, Any]]:
        """False matches are counted within each group, where they are likeliest."""
        labels = np.array([self.groups.get(name, "") for name in self.protocol.people])
        rows = []
        for group in sorted(set(labels) - {""}):
            own = self.trials.of_probes(labels[self.trials.owners] == group)
            columns = labels[self.protocol.enrolled] == group
            own = replace(own, scores=own.scores[:, columns], genuine=own.genuine[:, columns])
            counts = {"people": int((labels == group).sum()), "enrolled": int(columns.sum())}
            rows.append(self._at_threshold(str(group), own) | counts)
        return rows

    def _at_threshold(self, name: str, trials: Trials) -> dict[str, Any]:
        """One threshold for all, as at a door: the one that gives FMR 1e-4 on the clean set."""
        owners, same = np.broadcast_to(trials.owners[:, None], trials.scores.shape), trials.genuine
        return {
            "name": name,
            "fnmr": share(trials.scores[same] <= self.threshold, owners[same]),
            "fmr": share(trials.scores[~same] > self.threshold, owners[~same]),
        }
