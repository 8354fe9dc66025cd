"""Reading one COCO annotation file, with the fields that Endoscapes adds."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from surgsafe.data.records import Instance, Outline
from surgsafe.errors import UserError
from surgsafe.limits import JSON_BYTES, read_limited
from surgsafe.settings import Fraction
from surgsafe.structures import CLASSES

Extent = Annotated[FiniteFloat, Field(ge=0)]


class ImageRecord(BaseModel):
    # `height`, `width`, `video_id` and `frame_id` are unreliable in Endoscapes, so not read.
    id: int | str
    file_name: str
    ds: tuple[Fraction, Fraction, Fraction] | None = None
    is_ds_keyframe: bool | None = None
    is_det_keyframe: bool | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, Extent, Extent]
    segmentation: Outline | Annotated[dict | str, Field(max_length=0)] | None = None


class _Category(BaseModel):
    id: int | str
    name: str


class _File(BaseModel):
    images: list[ImageRecord]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


class Entry(NamedTuple):
    record: ImageRecord
    instances: tuple[Instance, ...]


def read_coco(path: Path, problems: list[str]) -> list[Entry]:
    """Each image of the file with its objects. What is wrong is added to `problems`."""
    content = _parse(path, problems)
    if content is None:
        return []
    names = {category.id: category.name for category in content.categories}
    images_with_id = Counter(image.id for image in content.images)
    instances = defaultdict(list)
    faults = [
        f"category id {one.id} is both '{one.name}' and '{names[one.id]}'. Give each its own."
        for one in content.categories
        if names[one.id] != one.name
    ]
    for annotation in content.annotations:
        name = names.get(annotation.category_id, f"id {annotation.category_id}")
        known_as = "_".join(name.lower().replace("-", " ").split())
        if known_as not in CLASSES[1:]:
            faults.append(f"unknown category '{name}'. Rename it to one of {_KNOWN}.")
        elif (count := images_with_id[annotation.image_id]) != 1:
            faults.append(
                f"an annotation names image id {annotation.image_id}, which {count} images have. "
                "Give that id to exactly one image."
            )
        else:
            x, y, width, height = annotation.bbox
            box, outline = (x, y, x + width, y + height), annotation.segmentation or None
            instance = Instance(CLASSES.index(known_as), box, outline)  # type: ignore[arg-type]
            instances[annotation.image_id].append(instance)
    problems.extend(f"{path}: {fault}" for fault in dict.fromkeys(faults))
    return [Entry(image, tuple(instances[image.id])) for image in content.images]


_KNOWN = ", ".join(CLASSES[1:])


def _parse(path: Path, problems: list[str]) -> _File | None:
    """The file's sound records, so that a bad one does not hide what else is wrong."""
    try:
        content = json.loads(read_limited(path, JSON_BYTES))
    except UserError as error:
        problems.append(str(error))
        return None
    except OSError as error:
        problems.append(f"{path} cannot be read ({error.strerror}). Restore it from the download.")
        return None
    except (ValueError, RecursionError) as error:
        problems.append(f"{path} is not valid JSON ({error}). Restore or export it again.")
        return None
    try:
        return _File.model_validate(content)
    except ValidationError as error:
        # A union reports once for each of its forms, so keep one message for each field.
        faults = {fault["loc"][:3]: fault["msg"] for fault in error.errors()}
    for place, message in faults.items():
        message = (
            "Should be run lengths or lists of polygons" if "segmentation" in place else message
        )
        problems.append(f"{path}: {'.'.join(map(str, place)) or 'JSON'}: {message}. Correct it.")
    if any(len(place) < 2 for place in faults):
        return None
    for section, index in sorted({place[:2] for place in faults}, reverse=True):
        del content[section][index]
    return _File.model_validate(content)
