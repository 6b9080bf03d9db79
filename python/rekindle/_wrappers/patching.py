"""The means of wrapping. The hook runs this file alone as Python starts, where imports cost time."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Routes calls of a function or method through `wrapper`, whose first argument is the original."""
    import functools

    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, wrapped)


def wrap_everywhere(owner: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    """Also reaches the modules of its package that have already imported the function by name."""
    original, package = getattr(owner, name), owner.__name__.partition(".")[0] + "."
    wrap(owner, name, wrapper)
    for path, module in sys.modules.copy().items():
        if path.startswith(package) and getattr(module, "__dict__", {}).get(name) is original:
            setattr(module, name, getattr(owner, name))


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, action: Callable[[ModuleType], object]) -> None:
        self._loader, self._action = loader, action

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


class _Finder:
    """Finds one module through the finders that follow it."""

    def __init__(self, name: str, action: Callable[[ModuleType], object]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name != self._name and not (self._name[0] == "*" and name.endswith(self._name[1:])):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path)) is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._action)  # type: ignore[assignment]
                return spec
        return None


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Calls `action` with a module once something has imported it, which may be now or never.

    A name that begins with a star stands for all modules that are imported later and end like it.
    """
    if (module := sys.modules.get(name)) is not None:
        action(module)
    else:
        sys.meta_path.insert(0, _Finder(name, action))
