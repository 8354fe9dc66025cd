"""From recordings to their folders of results."""

import logging
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from torch import Tensor

from surgsafe.data.footage import Footage
from surgsafe.data.images import IMAGE_SUFFIXES
from surgsafe.data.video import VIDEO_SUFFIXES
from surgsafe.data.walk import files_under
from surgsafe.errors import UserError
from surgsafe.inference.case import Case, Models, summarise, watch
from surgsafe.inference.frames import each_frame
from surgsafe.metrics.cvs import columns
from surgsafe.outputs import Outputs, write_csv
from surgsafe.progress import progress_bar
from surgsafe.reports.case_report import notes, write_report
from surgsafe.reports.model_card import model_card
from surgsafe.reports.painting import filmed

log = logging.getLogger(__name__)

TIMELINE, REPORT, FILM, SUMMARY = "timeline.csv", "report.html", "annotated.mp4", "summary.csv"


def report_on_file(source: Path, models: Models, out: Path, with_film: bool = False) -> Case:
    is_image = source.suffix.lower() in IMAGE_SUFFIXES
    with_film = with_film and not is_image
    outputs = Outputs(out, [TIMELINE, REPORT, *[FILM] * with_film], _signature(source))
    pictures: Iterable[Tensor | None]
    faults: list[str] = []
    if is_image:
        if models.cvs is None:
            raise UserError(f"{source} is an image, and remaining time needs a video.")
        pictures, models = each_frame(source), models._replace(rsd=None)
    else:
        footage = Footage(source)
        total, faults = round(footage.promised_seconds) or None, footage.faults
        pictures = progress_bar(source.name, footage, total=total, unit="s")
    cards = [model_card(member) for model in models if model for member in model.members]
    with ExitStack() as stack:
        seconds = watch(pictures, models)
        if with_film:
            seconds = filmed(seconds, stack.enter_context(outputs.writing(FILM)))
        case = summarise(source, models, seconds, faults)
    with outputs.writing(TIMELINE) as draft:
        write_csv(case.timeline.round(5), draft)
    with outputs.writing(REPORT) as draft:
        write_report(case, cards, draft)
    if not with_film:
        outputs.discard(FILM)
    for note in notes(case):
        log.warning("%s: %s", source, note)
    return case


def report_on_folder(folder: Path, models: Models, out: Path, with_film: bool = False) -> list[str]:
    """Each file gets a folder under `out` and a row of the summary. Returns why any did not."""
    outputs, rows = Outputs(out, [SUMMARY], str(folder.resolve())), []
    for source in progress_bar("Files", _recordings_in(folder)):
        name = source.relative_to(folder)
        try:
            if (out / name).is_file():
                raise UserError(f"{out / name} is in the way of its results. Choose another --out.")
            row = _summary(report_on_file(source, models, out / name, with_film))
        except (UserError, OSError) as error:
            row = {"error": str(error)}
            log.error("Leaving out %s", name)
        rows.append({"file": name.as_posix()} | row)
    summary = pd.DataFrame(rows)
    with outputs.writing(SUMMARY) as draft:
        write_csv(summary.convert_dtypes(), draft)
    return list(summary["error"].dropna()) if "error" in summary else []


def _signature(source: Path) -> str:
    """Recorders reuse names, and some always write the same size."""
    with source.open("rb") as file:
        return f"{source.resolve()}, {source.stat().st_size}, {zlib.crc32(file.read(2**22))}"


def _recordings_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(files_under(folder))
        if not (path.name == FILM and path.with_name(REPORT).exists())  # an earlier result
    ]
    sources = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES]
    if others := sorted({path.suffix or path.name for path in set(files) - set(sources)}):
        log.info("Passing over files that are neither video nor image: %s", ", ".join(others[:9]))
    if not sources:
        raise UserError(f"{folder} holds no video and no image. Give a folder that does.")
    return sources


def _summary(case: Case) -> dict[str, object]:
    row: dict[str, object] = {"seconds": len(case.timeline)}
    if case.models.cvs:
        row["judged_seconds"] = int(case.judged.sum())
        row |= zip(columns("_highest"), case.timeline[columns()].max().round(5), strict=True)
        row |= zip([*columns("_sustained"), "all_sustained"], case.first_sustained, strict=True)
    return row | {"notes": " ".join(notes(case))}
