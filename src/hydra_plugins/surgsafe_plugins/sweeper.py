"""Hydra's grid sweep, with needed runs first and each run once."""

from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser


class NeedsFirstSweeper(BasicSweeper):
    def sweep(self, arguments: list[str]) -> Any:
        from surgsafe.commands.sweep import run_sweep

        assert self.config and self.launcher and self.hydra_context
        loader = self.hydra_context.config_loader
        overrides = OverridesParser.create(loader).parse_overrides(self._parse_config() + arguments)
        (grid,) = self.split_arguments(overrides, max_batch_size=None)
        run_sweep(self.config, grid, loader, self.launcher)
