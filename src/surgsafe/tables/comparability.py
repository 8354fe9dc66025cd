"""Whether a run's score may be read against a published one."""

from surgsafe.runs.overrides import Overrides
from surgsafe.tables.collect import StoredRun

KEYFRAMES, BOX_FRAMES = [6960, 2331, 1799], [1212, 409, 312]  # in each split of Endoscapes
CHOLEC80_VIDEOS, CHOLEC80_SECONDS = [50, 10, 20], 184_498


def comparability(run: StoredRun, variant: Overrides) -> str:
    specs = run.spec, *run.spec.needs.values()
    if run.folder.has_seen_test_videos:
        return "no: it learned from test videos"
    if any(spec.data.arguments.get("labels") == "masks" for spec in specs):
        return "no: the paper used private masks"
    if set(variant.values()) - {"recipe=paper"}:
        return "no: other settings"
    if not has_official_size(run) or len({spec.data.arguments["root"] for spec in specs}) > 1:
        return "no: other data"
    if run.spec.config["about"]["experiment"] == "encoder":
        return "roughly, if the data is the official set: our training differs"
    if "labels" not in run.spec.data.arguments:
        return "roughly, if the data is the official set: the paper's split is unknown"
    return "yes, if the data is the official set"


def has_official_size(run: StoredRun) -> bool:
    splits = run.provenance.data_counts.values()
    videos, frames = ([split[unit] for split in splits] for unit in ("videos", "frames"))
    # Copies differ by up to a second in each video.
    is_cholec80 = videos == CHOLEC80_VIDEOS and abs(sum(frames) - CHOLEC80_SECONDS) <= sum(videos)
    is_endoscapes = frames in (KEYFRAMES, BOX_FRAMES)
    return (is_cholec80 or is_endoscapes) and not run.provenance.data_is_generated
