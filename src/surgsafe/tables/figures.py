"""The papers' plots, from a collection of runs. Each returns nothing if its runs are missing."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from matplotlib.figure import Figure

from surgsafe.rsd.losses import corridor_border
from surgsafe.tables.collect import Collection


def draw_curves(collection: Collection, numbers: pd.DataFrame, out: Path) -> None:
    """Figure 4 of the LG-CVS paper: a panel for each setting."""
    numbers = numbers.join(numbers["row"].str.extract(r"(?P<setting>.*) (?P<value>\S+)"))
    panels = numbers.groupby("setting", sort=False)
    figure = Figure(figsize=(4 * len(panels), 3.8), layout="constrained")
    for axes, (setting, points) in zip(
        figure.subplots(1, len(panels), sharey=True), panels, strict=True
    ):
        places = range(len(points))
        axes.fill_between(places, points["low"], points["high"], alpha=0.15)
        axes.errorbar(places, points["mean"], points["deviation"].fillna(0), marker="o", capsize=3)
        labels = points["value"].where(points["mean"].notna(), points["value"] + "\n(missing)")
        axes.set_xticks(places, labels)
        axes.set(xlabel=setting, xlim=(-0.4, len(points) - 0.6))
    figure.axes[0].set_ylabel("test CVS mAP (%)")
    settings = " ".join(collection.variant.values()) or "recipe=paper"
    title = f"{settings}. Bars: deviation over seeds. Band: 95% interval over videos."
    figure.suptitle(title, fontsize=10, parse_math=False)
    figure.savefig(out / "figure4.png")


def draw_corridor(collection: Collection, numbers: pd.DataFrame, out: Path) -> None:
    """Figure 3 of the RSD paper, for the longest test video."""
    if not collection.all:
        return
    table = collection.all[0].folder.read_predictions("test")
    name = table["video"][table["true_rsd_min"].idxmax()]
    video = table[table["video"] == name]
    minutes, truth, by_median = (
        video["second"] / 60,
        video["true_rsd_min"],
        video["clock_median_min"],
    )
    border = corridor_border(
        torch.tensor(minutes.to_numpy()), truth.max(), torch.tensor([by_median.max()])
    )
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "elapsed minutes", "ylabel": "remaining minutes"})
    axes.plot(minutes, truth, label="truth, g")
    axes.plot(minutes, border, label="corridor border, c")
    axes.plot(minutes, by_median, "--", label="from the training median, n")
    axes.fill_between(minutes, truth, border, alpha=0.2, label="errors weigh less")
    axes.set_title(f"The corridor of {name}", parse_math=False)
    axes.legend()
    figure.savefig(out / "rsd_figure3.png")


def copy_segments(collection: Collection, numbers: pd.DataFrame, out: Path) -> None:
    """Figure 4 of the RSD paper, which a segmentation run has drawn."""
    needed = (
        run.folder.path.parent / name for run in collection.all for name in run.provenance.needs
    )
    if picture := next(
        (f / "segments.png" for f in needed if (f / "segments.png").is_file()), None
    ):
        shutil.copyfile(picture, out / "rsd_figure4.png")


PICTURES: dict[str, Callable[[Collection, pd.DataFrame, Path], None]] = {
    "curves": draw_curves,
    "corridor": draw_corridor,
    "segments": copy_segments,
}
