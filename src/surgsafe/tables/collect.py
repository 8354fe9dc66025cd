"""Finding the runs of each cell among run folders, with no data set at hand."""

import json
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hydra.errors import HydraException

from surgsafe.errors import UserError
from surgsafe.runs.config import Composer, job_of
from surgsafe.runs.folder import Provenance, RunFolder
from surgsafe.runs.overrides import Overrides, by_key, substantial
from surgsafe.runs.spec import RunSpec
from surgsafe.tables.definition import Cell, Table, read_table, table_names

log = logging.getLogger(__name__)


class StoredRun(NamedTuple):
    folder: RunFolder
    spec: RunSpec
    provenance: Provenance

    @property
    def root(self) -> str:
        return str(self.spec.data.arguments["root"])


@dataclass(frozen=True)
class Collection:
    """A table's runs under one variant of the settings, on one data set."""

    table: Table
    variant: Overrides
    runs: dict[tuple[str, str], list[StoredRun]]  # by row and column, one for each seed
    left_out: int  # runs of these cells with other settings, data or code

    def of(self, cell: Cell) -> list[StoredRun]:
        return self.runs[cell.row, cell.column]

    @property
    def all(self) -> list[StoredRun]:
        return list({run.folder: run for runs in self.runs.values() for run in runs}.values())


def stored_runs(runs: Path) -> list[StoredRun]:
    """The finished runs in a folder, newest first."""
    found = []
    for folder in map(RunFolder, sorted(runs.iterdir()) if runs.is_dir() else []):
        try:
            if folder.is_finished:
                found.append(StoredRun(folder, folder.read_spec(), folder.read_provenance()))
        except UserError as error:
            log.warning("Skipping a run: %s", error)
    if not found:
        raise UserError(f"{runs} holds no finished run. Give the folder that you trained into.")
    return sorted(found, key=lambda run: run.provenance.finished, reverse=True)


def collect(
    table: Table, stored: list[StoredRun], asked: Overrides, compose: Composer
) -> Collection:
    """Use the `asked` settings and data or else, of those in use, the most complete."""
    by_settings = defaultdict(list)
    for run in stored:
        by_settings[_settings(run.spec)].append(run)
    # Composing what was asked for shows a mistyped override, which would match nothing.
    config = compose([*(asked | table.cells[0].overrides).values()])
    roots = [str(Path(config.data.root))] if "data.root" in asked else [r.root for r in stored]

    options = []
    for variant in [substantial(asked)] if substantial(asked) else _variants(stored):
        matches = {
            (cell.row, cell.column): by_settings[_wanted(variant | cell.overrides, compose)]
            for cell in table.cells
        }
        options += [(variant, matches, _on_data(matches, root)) for root in dict.fromkeys(roots)]
    variant, _, runs = max(options, key=lambda option: sum(map(bool, option[2].values())))
    seen = {run.folder for _, matches, _ in options for own in matches.values() for run in own}
    used = {run.folder for own in runs.values() for run in own}
    return Collection(table, variant, runs, len(seen - used))


def _variants(stored: list[StoredRun]) -> list[Overrides]:
    varied = {key for name in table_names() for key in read_table(name).keys}
    variants = []
    for run in stored:
        given = by_key(run.provenance.overrides)
        variant = {key: given[key] for key in given.keys() - varied}
        if variant not in variants:
            variants.append(variant)
    return variants


def _wanted(overrides: Overrides, compose: Composer) -> str | None:
    # Overrides from a run's folder must not be able to read this machine's environment.
    if not any("${" in override for override in overrides.values()):
        with suppress(HydraException, UserError):  # a variant may not apply to this cell at all
            return _settings(job_of(compose([*overrides.values(), "data.root=."])).spec())
    return None


def _settings(spec: RunSpec) -> str | None:
    return json.dumps(spec.settings(), sort_keys=True)


def _on_data(
    matches: dict[tuple[str, str], list[StoredRun]], root: str
) -> dict[tuple[str, str], list[StoredRun]]:
    """Keep the runs on the data that was last seen at `root`, and in each cell one lineage."""
    newest_first = sorted(
        (run for own in matches.values() for run in own),
        key=lambda run: run.provenance.finished,
        reverse=True,
    )
    latest: dict[object, str] = {}
    for run in newest_first:  # each kind of label has a fingerprint of its own
        if run.root == root:
            latest.setdefault(
                run.spec.data.arguments.get("labels"), run.provenance.data_fingerprint
            )

    kept = {}
    for cell, own in matches.items():
        own = [run for run in own if run.provenance.data_fingerprint in latest.values()]
        alike = [run for run in own if run.provenance.lineage == own[0].provenance.lineage]
        by_seed = {run.spec.seed: run for run in reversed(alike)}
        kept[cell] = [by_seed[seed] for seed in sorted(by_seed)]
    return kept
