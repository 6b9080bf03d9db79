"""A model's inputs and outputs are nests of tuples and dicts, and its file names each leaf by a path."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Union

Path = tuple[Union[int, str], ...]


def _parts_of(nest: object) -> list[tuple[Any, object]] | None:
    if isinstance(nest, Mapping):
        return list(nest.items())
    if isinstance(nest, (list, tuple)):
        return list(enumerate(nest))
    if dataclasses.is_dataclass(nest):
        return [(field.name, getattr(nest, field.name)) for field in dataclasses.fields(nest)]
    return None


def leaves_of(nest: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (parts := _parts_of(nest)) is None:
        yield path, nest
    for key, part in parts or []:
        yield from leaves_of(part, (*path, key))


def _literal(value: object) -> str:
    if value is not None and not isinstance(value, (int, float, str)):
        raise TypeError(f"{value} is no tensor, and no fixed number or string")
    return json.dumps(value)


def outline_of(nest: object, is_tensor: Callable[[object], bool]) -> Any:
    """All of a nest but its tensors, as docs/model-format.md describes it."""
    if (parts := _parts_of(nest)) is None:
        return None if is_tensor(nest) else _literal(nest)
    items = [outline_of(part, is_tensor) for _, part in parts]
    if isinstance(nest, (list, tuple)):
        return items
    if not all(isinstance(key, (int, str)) for key, _ in parts):
        raise TypeError("a dict's keys must be strings or integers")
    return {"keys": [_literal(key) for key, _ in parts], "values": items}


def filled(outline: Any, tensors: Iterator[Any]) -> Any:
    if outline is None:
        return next(tensors)
    if isinstance(outline, str):
        return json.loads(outline)
    if isinstance(outline, list):
        return tuple([filled(item, tensors) for item in outline])
    return dict(zip(map(json.loads, outline["keys"]), filled(outline["values"], tensors)))


def outline_from(paths: Sequence[Path]) -> Any:
    """Version 1 has only the paths. A part whose keys count from zero is a tuple, and any other a dict."""
    if len(paths) == 1 and not paths[0]:
        return None
    groups: dict[int | str, list[Path]] = {}
    for key, *rest in paths:
        groups.setdefault(key, []).append(tuple(rest))
    items = [outline_from(group) for group in groups.values()]
    is_tuple = list(groups) == list(range(len(groups)))
    return items if is_tuple else {"keys": list(map(_literal, groups)), "values": items}
