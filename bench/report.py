"""Measurements as Markdown tables."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from tabulate import tabulate

from bench.rows import FRAME_ROWS, WAITS
from bench.timing import Measurement

SHARERS = 6  # LayoutCVS, DeepCVS and LG-CVS, each with and without reconstruction
SEEDS, EPOCHS = 3, 20
# The frames in one epoch of all Table 3's runs for one seed, by the row that stands for them.
# Endoscapes has 6,960 and 2,331 CVS frames to train and validate, and 1,212 and 343 with boxes and
# masks. LG-CVS stands for DetInit and ResNet50 too, DeepCVS for LayoutCVS, and boxes for masks.
TABLE_3 = {
    "stage1": 1212 + 343,
    "lg_cvs_reconstruction": 5 * 6960,
    "lg_cvs": 5 * 6960,
    "deep_cvs_reconstruction": 4 * 6960,
    "deep_cvs": 4 * 6960,
    "prediction": 18 * 2331,
}

Results = Mapping[str, Mapping[str, Measurement]]  # by row, then by recipe or size


def in_sweep(measurement: Measurement) -> list[float]:
    """Seconds with the detector's work, and the storing of it, divided among those who share it."""
    if not measurement.cached_seconds:
        return measurement.seconds
    detecting = max(median(measurement.seconds) - median(measurement.cached_seconds), 0)
    return [seconds + detecting / SHARERS for seconds in measurement.cached_seconds]


def table_3_hours(results: Results, recipe: str) -> float:
    one_epoch = sum(n * median(in_sweep(results[row][recipe])) for row, n in TABLE_3.items())
    return SEEDS * EPOCHS * one_epoch / 3600


def markdown(results: Results, on_gpu: bool) -> str:
    return "\n\n".join([*_frame_tables(results, on_gpu), *_wait_tables(results)])


def _frame_tables(results: Results, on_gpu: bool) -> Iterator[str]:
    names = [name for name in FRAME_ROWS if name in results]
    for recipe in results[names[0]] if names else ():
        rows = []
        for name in names:
            row, one = FRAME_ROWS[name], results[name][recipe]
            cost = [seconds / one.unit_seconds for seconds in in_sweep(one)]
            alone = [seconds / one.unit_seconds for seconds in one.seconds]
            on_cpu = {
                "I a frame, in a sweep": _spread(cost),
                "Run alone": _spread(alone) if one.cached_seconds else "the same",
                "Target": row.targets.get(recipe, ""),
                "Peer": row.peer,
                "Peer / in a sweep": f"{row.peer / median(cost):.1f}",
                "Peer / alone": f"{row.peer / median(alone):.1f}",
            }
            rows.append(
                {f"`recipe={recipe}`": row.label}
                | (_gpu_cells(one) if on_gpu else on_cpu)
                | {"Peak GiB": f"{one.peak_gib:.2f}", "Nodes": f"{one.facts['nodes']:.3g}"}
            )
        yield _table(rows)
        if len(names) == len(FRAME_ROWS):
            hours = table_3_hours(results, recipe)
            yield f"At this pace, Table 3 takes roughly {hours:,.0f} hours."
    if any(one.cached_seconds for name in names for one in results[name].values()):
        yield f"In a sweep, a run pays 1/{SHARERS} of the detections, as in Table 3."


def _gpu_cells(one: Measurement) -> dict[str, object]:
    utilisation = one.facts.get("gpu_utilisation")
    return {
        "Frames a second, in a sweep": _spread([1 / seconds for seconds in in_sweep(one)]),
        "Run alone": _spread([1 / seconds for seconds in one.seconds]),
        "Utilisation": "too brief to tell" if utilisation is None else f"{utilisation:.0%}",
        "GPU GiB": f"{one.facts['gpu_peak_gib']:.2f}",
    }


def _wait_tables(results: Results) -> Iterator[str]:
    usual, tenfold = [], []
    for name in (name for name in WAITS if name in results):
        one, label = results[name]["usual"], WAITS[name].label
        cost = median(one.seconds) / one.unit_seconds
        usual.append(
            {
                "Wait": label,
                "Seconds": _spread(one.seconds),
                "I": _number(cost),
                "Peak GiB": f"{one.peak_gib:.2f}",
            }
        )
        if large := results[name].get("tenfold"):
            tenfold.append(
                {
                    "At ten times the size": label,
                    "Seconds": _spread(large.seconds),
                    "Times the usual": f"{median(large.seconds) / large.unit_seconds / cost:.1f}",
                    "Peak GiB": f"{large.peak_gib:.2f}",
                }
            )
    yield from map(_table, filter(None, [usual, tenfold]))


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def _spread(samples: Sequence[float]) -> str:
    return f"{_number(median(samples))} ({_number(min(samples))}-{_number(max(samples))})"


def _table(rows: Sequence[Mapping[str, object]]) -> str:
    return tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
