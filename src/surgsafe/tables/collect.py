"""Finding the runs of each cell among run folders."""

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
from surgsafe.runs.plan import KnownData
from surgsafe.runs.spec import RunSpec
from surgsafe.runs.trust import Untrusted, is_inert
from surgsafe.tables.definition import Cell, Table, read_table, table_names

log = logging.getLogger(__name__)

FINGERPRINTED = ("labels", "fold", "folds", "test_fold", "history")  # settings that choose frames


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
    root: Path | None  # where the user says that the data is
    left_out: int  # runs of these cells with other settings, data or code

    def of(self, cell: Cell) -> list[StoredRun]:
        return self.runs[cell.row, cell.column]

    @property
    def all(self) -> list[StoredRun]:
        return list({run.folder: run for runs in self.runs.values() for run in runs}.values())


def stored_runs(runs: Path) -> list[StoredRun]:
    """The finished runs in a folder that are whole and not stale, newest first."""
    found = []
    for folder in map(RunFolder, sorted(runs.iterdir()) if runs.is_dir() else []):
        try:
            if folder.is_finished:
                found.append(
                    _checked(StoredRun(folder, folder.read_spec(), folder.read_provenance()))
                )
        except Untrusted:
            log.info("Skipping %s, whose method is no part of any table.", folder.path.name)
        except UserError as error:
            log.warning("Skipping a run: %s", error)
    if not found:
        raise UserError(f"{runs} holds no finished run. Give the folder that you trained into.")
    return sorted(found, key=lambda run: run.provenance.finished, reverse=True)


def _checked(run: StoredRun) -> StoredRun:
    if run.provenance.revisions != run.spec.revisions:
        raise UserError(f"{run.folder.path} is from code whose results differed. Train it again.")
    if run.folder.is_outdated:
        raise UserError(f"{run.folder.path} builds on a run that was forced since. Train it again.")
    run.folder.check_is_whole()
    return run


def collect(
    table: Table, stored: list[StoredRun], asked: Overrides, compose: Composer
) -> Collection:
    """Use the `asked` settings and data or else, of those in use, the most complete."""
    table.check_is_free(asked)
    by_settings = defaultdict(list)
    for run in stored:
        by_settings[_settings(run.spec)].append(run)
    # Composing what was asked for shows a mistyped override, which would match nothing.
    config = compose([*(asked | table.cells[0].overrides).values()])
    root = Path(config.data.root).expanduser() if "data.root" in asked else None
    if root and root.is_dir():
        data_sets = [_read_fingerprints(table, asked, compose)]
    else:
        roots = [str(root)] if root else dict.fromkeys(run.root for run in stored)
        data_sets = [_last_fingerprints(stored, one) for one in roots]

    options, seen = [], set()
    for variant in [substantial(asked)] if substantial(asked) else _variants(table, stored):
        wanted = {
            key: _wanted(variant | overrides, compose)
            for key, overrides in _distinct(table).items()
        }
        matches = {cell[:2]: by_settings[wanted[repr(cell.overrides)]] for cell in table.cells}
        seen |= {run.folder for own in matches.values() for run in own}
        for data in data_sets:
            options.append(
                (variant, {cell: _alike(own, data, variant) for cell, own in matches.items()})
            )
    # Of two that fill as many cells, the longer may hold an override that does nothing here.
    variant, runs = max(options, key=lambda one: (sum(map(bool, one[1].values())), -len(one[0])))
    used = {run.folder for own in runs.values() for run in own}
    return Collection(table, variant, runs, root, len(seen - used))


def _distinct(table: Table) -> dict[str, Overrides]:
    """Cells often show different scores of one run, and composing a config is slow."""
    return {repr(cell.overrides): cell.overrides for cell in table.cells}


def _variants(table: Table, stored: list[StoredRun]) -> list[Overrides]:
    """Each run's overrides without those of any table; or of this one, if its sweep made it."""
    of_any_table = {key for name in table_names() for key in read_table(name).keys}
    cells, of_this_table, variants = table.cells, table.keys, []
    for run in stored:
        given = substantial(by_key(run.provenance.overrides))
        is_own = any(cell.overrides.items() <= given.items() for cell in cells)
        for varied in [of_any_table, of_this_table] if is_own else [of_any_table]:
            variant = {key: text for key, text in given.items() if key not in varied}
            if variant not in variants and all(map(is_inert, variant.values())):
                variants.append(variant)
    return variants


def _wanted(overrides: Overrides, compose: Composer) -> str | None:
    with suppress(HydraException, UserError):  # a variant may not apply to this cell at all
        return _settings(job_of(compose([*overrides.values(), "data.root=."])).spec())
    return None


def _settings(spec: RunSpec) -> str | None:
    return json.dumps(spec.settings(), sort_keys=True)


def _read_fingerprints(table: Table, asked: Overrides, compose: Composer) -> set[str]:
    """Of the data that is at `data.root` now, wherever it was when the runs were made."""
    known: KnownData = {}
    for overrides in _distinct(table).values():
        with suppress(UserError):  # it may lack this cell's kind of label
            job_of(compose([*(asked | overrides).values()])).plan(known)
    return set(known.values())


def _last_fingerprints(stored: list[StoredRun], root: str) -> set[str]:
    """Of the data that runs last saw at `root`: one for each choice of frames."""
    latest: dict[object, str] = {}
    for run in stored:
        if run.root == root:
            kind = tuple(run.spec.data.arguments.get(key) for key in FINGERPRINTED)
            latest.setdefault(kind, run.provenance.data_fingerprint)
    return set(latest.values())


def _alike(
    newest_first: list[StoredRun], fingerprints: set[str], variant: Overrides
) -> list[StoredRun]:
    """One run for each seed, on that data, all differing in their seed alone."""
    lineages: dict[str, dict[int, StoredRun]] = defaultdict(dict)
    for run in newest_first:
        if run.provenance.data_fingerprint in fingerprints:
            lineages[run.provenance.lineage].setdefault(run.spec.seed, run)

    def merit(runs: list[StoredRun]) -> tuple[bool, bool]:
        chosen = by_key(runs[0].provenance.overrides).get("detector_run")
        return chosen == variant.get("detector_run"), not runs[0].folder.has_seen_test_videos

    kinds = ([own[seed] for seed in sorted(own)] for own in lineages.values())
    return max(kinds, key=merit, default=[])  # of equals, the newest
