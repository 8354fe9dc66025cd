"""Build surgsafe's wandb dashboards, or update them if this has made them before.

python scripts/dashboards.py ENTITY [--project surgsafe]
"""

import argparse
import json
from pathlib import Path

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from surgsafe.files import atomic
from surgsafe.structures import CRITERIA
from surgsafe.tables.definition import Table, read_table, table_names

CVS_CURVES = ["val/cvs_map", "train/cvs", "val/box_map", "val/mask_map", "val/graph_recall_10"]
RSD_CURVES = ["val/mae_min", "train/duration", "train/auxiliary", "val/tc"]


def sections(table: Table) -> list[workspaces.Section]:
    metrics = list(dict.fromkeys(cell.metric for cell in table.cells))
    is_rsd = "mae_min" in metrics
    contents = {
        "Test scores": [panels.BarPlot(title=name, metrics=[f"test/{name}"]) for name in metrics],
        "Training": [
            panels.LinePlot(title=name, x="epoch", y=[name])
            for name in (RSD_CURVES if is_rsd else CVS_CURVES)
        ],
        "Table": [panels.WeavePanelSummaryTable(table_name="results")],
    }
    if not is_rsd:
        contents["Precision and recall"] = [
            panels.CustomChart.from_table(
                f"precision_recall/{code}_table",
                chart_fields={"x": "recall", "y": "precision"},
                chart_strings={"title": f"{code.upper()} {name}"},
            )
            for code, name in CRITERIA.items()
        ]
        for chart in contents["Precision and recall"]:
            chart.chart_name = "wandb/line/v0"
    return [workspaces.Section(name, panels=own, is_open=True) for name, own in contents.items()]


def build(entity: str, project: str, links_file: Path) -> None:
    """Saving a fresh workspace always makes another view, so each one's link is kept."""
    links = json.loads(links_file.read_bytes()) if links_file.exists() else {}
    for table in map(read_table, table_names()):
        key = f"{entity}/{project}/{table.name}"
        if key in links:
            view = workspaces.Workspace.from_url(links[key])
        else:
            view = workspaces.Workspace(entity, project, name=f"surgsafe {table.name}")
        view.sections = sections(table)
        view.runset_settings = workspaces.RunsetSettings(
            filters=f"Metric('Group') = '{table.name}'",
            # Runs of one lineage differ in their seed alone, so nothing unlike is averaged.
            groupby=[workspaces.Metric("JobType"), workspaces.Config("lineage")],
        )
        links[key] = view.save().url
        with atomic(links_file) as draft:
            draft.write_text(json.dumps(links, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("entity")
    parser.add_argument("--project", default="surgsafe")
    parser.add_argument("--links", type=Path, default=Path("runs/dashboards.json"))
    arguments = parser.parse_args()
    build(arguments.entity, arguments.project, arguments.links)
