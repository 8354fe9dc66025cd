"""A case on one self-contained page."""

import base64
import io
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from surgsafe.data.footage import clock
from surgsafe.inference.case import SUSTAINED, Case, Moment, stretches
from surgsafe.inference.predictors import CVSPredictor
from surgsafe.reports import chart, overlay
from surgsafe.reports.model_card import ModelCard
from surgsafe.reports.painting import with_masks
from surgsafe.structures import CRITERIA

MOST_NOTES = 10


def write_report(case: Case, cards: list[ModelCard], path: Path) -> None:
    pages = Environment(
        loader=PackageLoader("surgsafe.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"clock": clock, "percent": "{:.0%}".format}
    cvs = case.models.cvs
    moments = sorted(case.moments, key=lambda moment: moment.merit, reverse=True)
    page = pages.get_template("report.html").render(
        case=case,
        seconds=len(case.timeline),
        chart=chart,
        criteria=CRITERIA,
        in_a_row=SUSTAINED,
        shown_score=overlay.SHOWN_SCORE,
        notes=notes(case),
        unjudged=~case.judged,
        top_minutes=_round_up(case.timeline["rsd_high"].max()) if case.models.rsd else None,
        moments=[_shown(moment, cvs) for moment in moments if cvs],
        cards=cards,
        version=version("surgsafe"),
    )
    path.write_text(page, "utf-8", errors="replace")


def notes(case: Case) -> list[str]:
    """What could not be read of the recording."""
    gaps = [
        f"There is no picture from {clock(start)} to {clock(stop)}: the file is damaged there, "
        "or recording paused."
        for start, stop in stretches(~case.has_picture)
    ]
    blank = [] if case.judged.any() else ["Nothing could be judged: it is blank throughout."]
    return [*blank, *_first_few(gaps, "more gaps"), *_first_few(case.faults, "more faults")]


def _first_few(lines: list[str], rest: str) -> list[str]:
    left_out = len(lines) - MOST_NOTES
    return lines[:MOST_NOTES] + [f"There are {left_out} {rest}."] * (left_out > 0)


def _shown(moment: Moment, model: CVSPredictor) -> dict[str, Any]:
    result, scene = moment.result, moment.result.scene
    jpeg = io.BytesIO()
    with_masks(moment.picture, scene).save(jpeg, "JPEG", quality=80)
    changes, why = model.explain(moment.network_input), []
    if changes is not None and scene:
        present = scene.detections.labels[scene.detections.valid].unique().tolist()
        why = [
            (overlay.CLASS_NAMES[label], overlay.CLASS_COLOURS[label], changes[label - 1].tolist())
            for label in present
        ]
    return {
        "second": moment.second,
        "jpeg": base64.b64encode(jpeg.getvalue()).decode(),
        "size": scene.sizes[0].tolist() if scene else moment.picture.shape[1:],
        "probabilities": result.probabilities[0].tolist(),
        "achieved": result.achieved[0].tolist(),
        "boxes": overlay.boxes_of(scene.detections) if scene else [],
        "links": overlay.links_of(scene.detections, scene.graph) if scene else [],
        "why": why,
    }


def _round_up(minutes: float) -> int:
    step = 10 if minutes > 10 else 2
    return step * max(math.ceil(minutes / step), 1)
