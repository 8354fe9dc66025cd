"""Telling the layouts of labelled frames apart."""

from pathlib import Path

from surgsafe.data.frames import endoscapes, own, sages
from surgsafe.data.frames.frame_set import FrameSet
from surgsafe.data.frames.label_files import has_own_labels
from surgsafe.data.splits import CrossValidation
from surgsafe.errors import UserError

WHAT_IS_READ = (
    "It has no train, val or test folder as in Endoscapes, no labels/NAME/frame.csv as in the "
    "SAGES challenge, no labels.csv (save a workbook as 'CSV UTF-8') and no COCO file"
)


def has_labelled_frames(path: Path) -> bool:
    return bool(endoscapes.find_root(path) or sages.label_folders(path) or has_own_labels(path))


def open_frames(
    path: Path,
    fold: endoscapes.Fold | None = None,
    folding: CrossValidation | None = None,
    frame_rate: float | None = None,
) -> FrameSet:
    if not path.is_dir():
        raise UserError(f"There is no folder {path}. Give the path of the unpacked data set.")
    if not endoscapes.has_annotations(path):
        is_sages = bool(sages.label_folders(path))
        if is_sages or has_own_labels(path):
            if fold:
                raise UserError(
                    f"data.fold is for Endoscapes, which {path} is not. To cross-validate, give "
                    "data.folds=N and data.test_fold."
                )
            return sages.Sages(path, folding) if is_sages else own.OwnSet(path, folding, frame_rate)
    if not endoscapes.find_root(path):
        raise UserError(f"{path} holds no labels. {WHAT_IS_READ}. Give the folder that has.")
    return endoscapes.Endoscapes(path, fold, folding)
