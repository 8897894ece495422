"""Findings as text, as JSON, and as one HTML file that loads nothing."""

import base64
import io
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jinja2 import Environment
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ml.evaluation.metrics import Estimate

Findings = dict[str, Any]


def to_json(findings: Findings) -> str:
    return json.dumps(findings, default=asdict, indent=2)


def percent(estimate: Estimate | None) -> str:
    if estimate is None:
        return "no trials"
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:.3g}% ({low:.3g} to {high:.3g})"


def counted(estimate: Estimate | None) -> str:
    if estimate is None:
        return percent(estimate)
    return (
        f"{round(estimate.value * estimate.trials):,} of {estimate.trials:,}, {percent(estimate)}"
    )


def summary(findings: Findings) -> str:
    if "pairs" in findings:
        accuracy, error = 100 * findings["accuracy"], 100 * findings["standard_error"]
        return (
            f"Accuracy on {findings['pairs']} pairs: {accuracy:.2f}% (standard error {error:.2f})"
        )
    lines = [
        "{enrolled} enrolled; {genuine_trials:,} genuine and {impostor_trials:,} impostor trials."
        " Brackets are 95% intervals.".format(**findings),
        f"FNMR at FMR 1e-4: {percent(findings['fnmr_at_fmr_1e-4'])}",
        f"FNIR at FPIR 1%:  {percent(findings['fnir_at_fpir_1e-2'])}",
        f"Equal error rate: {findings['equal_error_rate']:.2%}",
    ]
    for row in findings["by_damage"] + findings["by_group"]:
        people = " ({people} people, {enrolled} enrolled)".format(**row) if "people" in row else ""
        lines.append(
            f"{row['name']}{people}: FNMR {counted(row['fnmr'])}, FMR {counted(row['fmr'])}"
        )
    return "\n".join(lines + findings["notes"])


def to_html(findings: Findings) -> str:
    environment = Environment(autoescape=True)
    environment.filters |= {"percent": percent, "counted": counted}
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    plots: dict[str, Callable[[Axes, Any], None]] = {
        "det": _det,
        "by_gallery_size": _open_set,
        "by_enrolment_photos": _photos,
        "calibration": _reliability,
        "uncertainty": _discard,
    }
    images = {key: _image(draw, findings[key]) for key, draw in plots.items() if findings.get(key)}
    return template.render(f=findings, images=images)


def _image(draw: Callable[[Axes, Any], None], data: object) -> str:
    figure, buffer = Figure(figsize=(5.6, 3.6), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    draw(axes, data)
    axes.grid(alpha=0.25)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(buffer, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _with_band(axes: Axes, x: list[float], estimates: list[Estimate], label: str = "") -> None:
    axes.plot(x, [one.value for one in estimates], marker="o", markersize=4, label=label)
    axes.fill_between(x, [e.low for e in estimates], [e.high for e in estimates], alpha=0.12)


def _det(axes: Axes, points: list[dict[str, float]]) -> None:
    axes.semilogx([point["fmr"] for point in points], [point["fnmr"] for point in points])
    axes.set(xlabel="Strangers matched, per comparison (FMR)", ylabel="Staff refused (FNMR)")


def _open_set(axes: Axes, galleries: list[Findings]) -> None:
    for gallery in galleries:
        curve = gallery["fnir_by_fpir"]
        _with_band(
            axes, list(map(float, curve)), list(curve.values()), f"{gallery['people']} enrolled"
        )
    axes.set(xscale="log", xlabel="Strangers admitted (FPIR)", ylabel="Staff not identified (FNIR)")
    axes.legend(frameon=False)


def _photos(axes: Axes, rows: list[Findings]) -> None:
    counts = [row["photos"] for row in rows]
    _with_band(axes, counts, [row["fnmr"] for row in rows])
    axes.set(xticks=counts, xlabel="Photos enrolled", ylabel="Staff refused at FMR 1e-4")


def _reliability(axes: Axes, calibration: Findings) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for one in calibration["bins"]:
        point = (one["stated"], one["observed"])
        axes.plot(*point, "o", color="C0", clip_on=False)
        axes.annotate(one["attempts"], point, xytext=(5, 5), textcoords="offset points", size=8)
    axes.set(xlabel="Stated probability (labels count attempts)", ylabel="Best candidate is right")


def _discard(axes: Axes, uncertainty: Findings) -> None:
    names = {
        "spread": "By spread over weight samples",
        "detector_score": "By the detector's score",
        "length": "By the embedding's length",
        "gate": "By the doubt gate",
    }
    for name, curve in uncertainty["fnmr_after_discarding"].items():
        axes.plot(uncertainty["discarded"], curve, label=names[name])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Most doubtful probes discarded", ylabel="Staff refused among the rest")
    axes.legend(frameon=False)
