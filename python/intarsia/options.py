"""The options of `load`, and their conversion for the extension module."""

import os
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from intarsia import _core
from intarsia.error import Error
from intarsia.strategies import MemoryStrategy, StrategyAdapter

AnyPath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = AnyPath | bytes | bytearray | memoryview
Strategy: TypeAlias = str | MemoryStrategy


class Limits(TypedDict, total=False):
    """Resource limits for a model. `memory` and `generated` are in bytes."""

    nesting: int
    nodes: int
    rank: int
    memory: int
    generated: int


class LoadOptions(TypedDict, total=False):
    """The options of `load`. None selects an option's default."""

    backends: list[str] | tuple[str, ...] | None
    precision: str | None
    memory_strategy: Strategy | Mapping[str, Strategy] | None
    memory_limit: int | None
    bands: bool | None
    cache_dir: AnyPath | None
    signature: str | None
    optimize: bool | None
    disabled_passes: list[str] | tuple[str, ...] | None
    log_passes: bool | None
    extra_outputs: list[str] | tuple[str, ...] | None
    limits: Limits | None
    picklable: bool | None


def snapshot_options(options: LoadOptions) -> LoadOptions:
    """Returns a copy of validated `options` that is independent of the working directory and of later mutation."""
    if not options:
        return {}
    copy = options.copy()
    strategy = copy.pop("memory_strategy", None)
    if limits := copy.get("limits"):
        copy["limits"] = Limits(**limits)
    copy = deepcopy(copy)
    copy["memory_strategy"] = dict(strategy) if isinstance(strategy, Mapping) else strategy
    if cache_dir := copy.get("cache_dir"):
        copy["cache_dir"] = Path(os.fsdecode(cache_dir)).absolute()
    return copy


def _describe_expected_type(defaults: _core.LoadOptions, name: str) -> str:
    descriptions = {"memory_limit": "a number of bytes", "cache_dir": "a path"}
    return descriptions.get(name) or type(getattr(defaults, name)).__name__


def _set_limits(native: _core.Limits, limits: object) -> None:
    if not isinstance(limits, Mapping):
        raise Error(f"limits: expected a dict, got {limits!r}")
    for name, value in limits.items():
        if name not in Limits.__annotations__:
            raise Error(f'unknown limit "{name}"; expected one of {", ".join(Limits.__annotations__)}')
        try:
            setattr(native, name, value)
        except TypeError:
            raise Error(f'limit "{name}": expected a non-negative integer, got {value!r}') from None


def to_native_options(options: Mapping[str, Any]) -> _core.LoadOptions:
    native = _core.LoadOptions()
    for name, value in options.items():
        if name not in LoadOptions.__annotations__:
            valid_names = f"{', '.join(LoadOptions.__annotations__)}, or (except in Runtime.load) threads, plugins"
            raise Error(f'unknown option "{name}"; expected one of {valid_names}')
        if value is None or name in ("memory_strategy", "picklable"):
            continue
        try:
            if name == "limits":
                _set_limits(native.limits, value)
            else:
                setattr(native, name, os.fsencode(value) if name == "cache_dir" else value)
        except TypeError:
            raise Error(f"{name}: expected {_describe_expected_type(native, name)}, got {value!r}") from None
    return native


def to_native_strategies(
    memory_strategy: Strategy | Mapping[str, Strategy] | None,
) -> dict[str | None, str | StrategyAdapter]:
    """Returns the strategies by backend id. The key None applies to all backends."""
    entries = (
        memory_strategy.items()
        if isinstance(memory_strategy, Mapping)
        else []
        if memory_strategy is None
        else [(None, memory_strategy)]
    )
    return {
        backend: strategy if isinstance(strategy, str) else StrategyAdapter(strategy) for backend, strategy in entries
    }
