"""The files that the SAGES CVS Challenge takes: for each clip, a row of probabilities a second."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from surgsafe.data.video import VIDEO_SUFFIXES, count_seconds, each_second
from surgsafe.errors import UserError, refuse
from surgsafe.inference.predictor import Predictor
from surgsafe.inference.predictors import CVSPredictor
from surgsafe.outputs import Outputs
from surgsafe.progress import progress_bar

SECONDS = 90


def write_submission(model: Predictor[Any], source: Path, out: Path) -> None:
    """Write NAME.json for a clip, or for each clip in a folder or in its `videos`."""
    if not isinstance(model, CVSPredictor):
        raise UserError("This run assesses no criteria. Give a run such as lg_cvs.")
    clips = _clips(source)
    subject = " ".join(
        str(path.resolve()) for path in (source, *(m.run.path for m in model.members))
    )
    outputs = Outputs(out, [f"{clip.stem}.json" for clip in clips], subject)
    refuse(source, _problems(clips))
    for clip in progress_bar("Predicting", clips):
        # A blank frame has no probabilities, and shows no criterion.
        probabilities = model.predict(each_second(clip, SECONDS)).probabilities.nan_to_num(0)
        with outputs.writing(f"{clip.stem}.json") as draft:
            draft.write_text(json.dumps({"overall_outputs": probabilities.tolist()}) + "\n")


def _clips(source: Path) -> list[Path]:
    files = [source] if source.is_file() else [*source.glob("[!.]*"), *source.glob("videos/[!.]*")]
    if not (clips := sorted(file for file in files if file.suffix.lower() in VIDEO_SUFFIXES)):
        raise UserError(f"There is no video at {source}. Give a clip, or one split's folder.")
    return clips


def _problems(clips: list[Path]) -> list[str]:
    names = Counter(clip.stem for clip in clips)
    problems = [f"{n} clips are named {name}. Keep one." for name, n in names.items() if n > 1]
    for clip in progress_bar("Checking clips", clips):
        try:
            if abs((seconds := count_seconds(clip)) - SECONDS) > 1:
                problems.append(f"{clip} lasts {seconds} s, not {SECONDS}. Take it out.")
        except UserError as error:
            problems.append(str(error))
    return problems
