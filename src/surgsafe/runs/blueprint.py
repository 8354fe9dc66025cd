"""Settings checked against the constructors that they are for.

A `_target_` node of a config names a class, and that class's signature is its schema. One
checked tree both builds the objects and says what determines a result, so the two cannot differ.
"""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter, ValidationError

from surgsafe.errors import UserError
from surgsafe.files import content_hash
from surgsafe.settings import INCIDENTAL


class Need(NamedTuple):
    """`{_need_: NAME}` in a config: the trained model of the needed run of that name."""

    name: str
    kind: type

    def among(self, needed: Mapping[str, object]) -> object:
        if self.kind is not inspect.Parameter.empty and not isinstance(
            needed[self.name], self.kind
        ):
            raise UserError(
                f"The run given as {self.name} is of another kind. Give a {self.name} run."
            )
        return needed[self.name]


@dataclasses.dataclass(frozen=True)
class Blueprint:
    target: type
    arguments: dict[str, Any]
    is_partial: bool  # `_partial_`: whoever receives it supplies the remaining arguments

    def build(self, needed: Mapping[str, object] | None = None, **changes: Any) -> Any:
        def built(value: Any) -> Any:
            if isinstance(value, Need):
                return value.among(needed or {})
            return value.build(needed) if isinstance(value, Blueprint) else value

        arguments = {name: built(value) for name, value in self.arguments.items()} | changes
        return partial(self.target, **arguments) if self.is_partial else self.target(**arguments)

    def essentials(self) -> "Blueprint":
        """Without the incidental settings, which were about where and on what it first ran."""
        parameters = inspect.signature(self.target).parameters
        arguments = {
            name: value
            for name, value in self.arguments.items()
            if INCIDENTAL not in getattr(parameters[name].annotation, "__metadata__", ())
        }
        return dataclasses.replace(self, arguments=arguments)

    def identity(self, read_files: bool = True) -> dict[str, Any]:
        """All that can change a result. Defaults are left out, so new settings keep old names."""
        parameters = inspect.signature(self.target).parameters
        identity: dict[str, Any] = {"_target_": self.target.__name__}
        if read_files and not self.target.__module__.startswith("surgsafe."):
            # A user's own class has no revision to raise, and changes often.
            identity["_source_"] = content_hash(Path(inspect.getfile(self.target)))
        for name, value in self.essentials().arguments.items():
            if isinstance(value, Need):
                identity[name] = value.name
            elif isinstance(value, Blueprint):
                identity[name] = value.identity(read_files)
            elif isinstance(value, Path):
                identity[name] = _hash_of_file(name, value) if read_files else value.name
            elif value != parameters[name].default:
                identity[name] = value
        return identity


def parse(node: Mapping[str, Any], where: str) -> Blueprint:
    """Check a resolved config node; messages call it by its `_name_`, or else by `where`."""
    where = node.get("_name_", where)
    target = _class_named(node.get("_target_"), where)
    parameters = inspect.signature(target, eval_str=True).parameters
    arguments: dict[str, Any] = {}
    for name, value in node.items():
        if name in ("_target_", "_partial_", "_name_"):
            continue
        if name not in parameters:
            options = get_close_matches(name, parameters) or list(parameters)
            raise UserError(f"'{where}' has no setting '{name}'. Try {', '.join(options)}.")
        place = f"{where}.{name}".lstrip(".")
        if isinstance(value, Mapping) and "_need_" in value:
            arguments[name] = Need(value["_need_"], parameters[name].annotation)
        elif isinstance(value, Mapping) and "_target_" in value:
            arguments[name] = parse(value, place)
        else:
            arguments[name] = _checked(value, parameters[name].annotation, place)
    is_partial = bool(node.get("_partial_"))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in arguments and not is_partial:
            raise UserError(f"The setting '{where}.{name}' is missing. Give it a value.")
    return Blueprint(target, arguments, is_partial)


def _class_named(name: object, where: str) -> type:
    module, _, attribute = str(name).rpartition(".")
    is_ours = module.startswith("surgsafe.")
    if not is_ours and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # where a user's own module usually lies
    try:
        target = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"'{where}._target_' is {name!r}, which cannot be imported ({error}). A module of "
            "your own must be installed, or lie in the current folder."
        ) from error
    # Our modules import other libraries' classes, which must not pass for ours.
    if not isinstance(target, type) or (is_ours and not target.__module__.startswith("surgsafe.")):
        raise UserError(f"'{where}._target_' is {name!r}. Name a class, where it is defined.")
    return target


def _checked(value: Any, annotation: Any, where: str) -> Any:
    if annotation is inspect.Parameter.empty:
        return value
    rules = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    try:
        # The tuple lets pydantic apply these rules to a dataclass annotation too.
        return TypeAdapter(tuple[annotation], config=rules).validate_python((value,))[0]
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise UserError(f"The setting '{where}' cannot be {value!r}. {reason}.") from None


def _hash_of_file(setting: str, path: Path) -> str:
    if path.is_dir():  # a model as Hugging Face stores it
        return "".join(content_hash(file) for file in sorted(path.iterdir()) if file.is_file())
    if not path.is_file():
        raise UserError(
            f"'{setting}' is {path}: neither a known source, such as imagenet, nor a file."
        )
    return content_hash(path)
