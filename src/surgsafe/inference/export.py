"""Writing a run as one ONNX file, which must first agree with PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from surgsafe.data.phantom.scene import Patient, frame_size
from surgsafe.errors import UserError
from surgsafe.extras import from_extra
from surgsafe.inference.loading import load
from surgsafe.inference.portable import EXPORTABLE, Named, Portable, portable
from surgsafe.outputs import Outputs
from surgsafe.structures import CLASSES, CRITERIA, RELATIONS

with from_extra("export"):
    import onnxruntime
    from onnxscript import optimizer

OPSET = 18
TRIAL_HEIGHTS = (480, 96, 270, 360, 720)
TOLERANCE = 1e-3  # absolute, and again relative

log = logging.getLogger(__name__)


def export(run: Path, out: Path, trust: bool = False) -> None:
    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out is {out}. End it with .onnx.")
    outputs = Outputs(out.parent, [out.name], subject=run.resolve().name)
    [member] = load(run, device="cpu", trust=trust).members
    model = portable(member)
    with torch.no_grad():
        trials = [(inputs, model(**inputs)) for inputs in _trial_inputs(model)]
        try:
            program = _convert(model, *trials[0])
        except torch.onnx.OnnxExporterError as error:
            reason = str(error.__cause__ or error).strip().partition("\n")[0]
            raise UserError(f"PyTorch cannot convert {run} ({reason}). {EXPORTABLE}") from error
    program.model.metadata_props.update(
        surgsafe=version("surgsafe"),
        run=outputs.subject,
        criteria=json.dumps(CRITERIA),
        classes=json.dumps(CLASSES),
        relations=json.dumps(RELATIONS),
    )
    program.model.doc_string = "Research software, not a medical device."
    with outputs.writing(out.name) as draft:
        program.save(draft, external_data=False)
        _check(draft, trials)


def _trial_inputs(model: Portable) -> Iterator[Named]:
    rng = np.random.default_rng(0)
    for height in TRIAL_HEIGHTS:
        scene = Patient.random(rng).draw(rng.random(), frame_size(height), rng)
        yield {"frame": torch.from_numpy(np.array(scene.image))} | model.other_inputs()


def _convert(model: Portable, inputs: Named, outputs: Named) -> torch.onnx.ONNXProgram:
    shapes = dict.fromkeys(inputs) | {"frame": {0: "height", 1: "width"}}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about PyTorch's own internals
        program = torch.onnx.export(
            model,
            kwargs=inputs,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=shapes,
            opset_version=OPSET,
            optimize=False,  # its rewrites take longer than all the rest; the cheap steps follow
            verbose=False,
        )
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    return program


def _check(file: Path, trials: list[tuple[Named, Named]]) -> None:
    """Most trials must agree. Rounding may break a tie of two boxes either way in the others."""
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    agreed = 0
    for inputs, expected in trials:
        answers = session.run(list(expected), {name: one.numpy() for name, one in inputs.items()})
        agreed += all(
            np.allclose(answer, wanted.numpy(), rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
            for answer, wanted in zip(answers, expected.values(), strict=True)
        )
    tally = f"ONNX Runtime agrees with PyTorch on {agreed} of {len(trials)} generated frames"
    if agreed <= len(trials) / 2:
        raise UserError(
            f"{tally}, so nothing was written. Upgrade onnxscript and onnxruntime, and try again."
        )
    log.info("%s.", tally)
