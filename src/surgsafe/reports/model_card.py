"""What a report says of the run behind its numbers."""

from typing import NamedTuple

from surgsafe.inference.predictor import Member

SCORES = {  # the words for each, and its format
    "cvs_map": ("Mean average precision", "{:.0%}"),
    "cvs_precision": ("“Met” that the raters confirm", "{:.0%}"),
    "cvs_recall": ("Raters' “met” that it finds", "{:.0%}"),
    "cvs_ece": ("Calibration error", "{:.1%}"),
    "mae_min": ("Mean error", "{:.1f} min"),
    "clock_longer_mae_min": ("Mean error of the clock alone", "{:.1f} min"),
    "interval_coverage": ("Truth inside the 80% interval", "{:.0%}"),
}


class ModelCard(NamedTuple):
    name: str
    about: dict[str, str]
    data: str  # the name of the folder that it was trained on; its path stays private
    is_generated: bool
    has_seen_test_videos: bool
    counts: dict[str, dict[str, int]]  # for each split
    finished: str
    scores: list[tuple[str, str, str]]  # the words, then on validation and on test


def model_card(member: Member) -> ModelCard:
    run = member.run
    metrics, provenance, spec = run.read_metrics(), run.read_provenance(), run.read_spec()
    return ModelCard(
        name=run.path.resolve().name,
        about={key: value for key, value in spec.config["about"].items() if value},
        data=spec.data.arguments["root"].name,
        is_generated=provenance.data_is_generated,
        has_seen_test_videos=run.has_seen_test_videos,
        counts=provenance.data_counts,
        finished=provenance.finished.date().isoformat(),
        scores=[
            (words, form.format(metrics[f"val/{key}"]), form.format(metrics[f"test/{key}"]))
            for key, (words, form) in SCORES.items()
            if {f"val/{key}", f"test/{key}"} <= metrics.keys()
        ],
    )
