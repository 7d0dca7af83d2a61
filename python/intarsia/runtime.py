"""Model loading."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

from intarsia import _core
from intarsia.error import Error
from intarsia.model import Model
from intarsia.options import AnyPath, LoadOptions, Source


def _validate_count(name: str, value: object) -> int:
    """Validates the option `name`. Returns 0, which selects the default, for None."""
    if value is None:
        return 0
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**31:
        raise Error(f"{name}: expected a non-negative integer, or None for the default, got {value!r}")
    return int(value)


def _decode_plugin_paths(plugins: Iterable[AnyPath]) -> list[str]:
    if not isinstance(plugins, str):
        with suppress(TypeError):
            return [os.fsdecode(plugin) for plugin in plugins]
    raise Error(f"plugins: expected a list of paths, got {plugins!r}")


class Runtime(_core.Runtime):
    """Threads and backends that several models share. It pickles as its options.

    threads: threads per run, including the caller. The default depends on the CPUs available to the process.
    plugins: paths of plug-in backends, in addition to those in the directories of INTARSIA_PLUGIN_PATH.
    async_workers: maximum number of concurrent submitted requests. The default also depends on the available CPUs.
    """

    def __init__(
        self, *, threads: int | None = None, plugins: Iterable[AnyPath] = (), async_workers: int | None = None
    ) -> None:
        paths = _decode_plugin_paths(plugins)
        super().__init__(
            _validate_count("threads", threads),
            [os.fsencode(path) for path in paths],
            _validate_count("async_workers", async_workers),
        )
        # An entry that is not a file is the name of a bundled plug-in.
        resolved_plugins = [Path(path).absolute() if Path(path).is_file() else path for path in paths]
        self._options: dict[str, Any] = {
            "threads": threads,
            "plugins": resolved_plugins,
            "async_workers": async_workers,
        }

    def load(self, source: Source, **options: Unpack[LoadOptions]) -> Model:
        """Like `intarsia.load`, but uses this runtime's threads and plug-ins."""
        return Model(self, source, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Runtime, **self._options), ()

    def __repr__(self) -> str:
        return f"<intarsia.Runtime threads={self.threads} backends={self.backends}>"


def load(
    source: Source, *, threads: int | None = None, plugins: Iterable[AnyPath] = (), **options: Unpack[LoadOptions]
) -> Model:
    """Loads an ONNX or TFLite model from a path or from bytes. Runs do not access `source` after loading.

    threads: threads per run, including the caller. The default depends on the CPUs available to the process.
    plugins: paths of plug-in backends.
    backends: backend ids in priority order. The default is every plug-in, then "cpu"; the fallback is "reference".
    precision: "fp32" computes in the model's declared types; "bf16" and "fp16" allow reduced precision for speed.
    memory_strategy: a name, a MemoryStrategy, or a dict of them by backend.
    memory_limit: maximum total size of a run's arenas, in bytes. Trades speed for memory to fit, or raises Error.
    bands: False disables depth-first tiling, so that each operator completes before the next starts.
    cache_dir: a directory for packed weights, which later loads memory-map and share.
    signature: the TFLite signature to run. Inputs and outputs then use the signature's names.
    optimize: False disables graph optimization.
    disabled_passes: names of optimization passes to skip, from `get_pass_names()`.
    log_passes: True writes each pass's name, node counts and duration to sys.stderr.
    extra_outputs: names of tensors in the model file to return as additional outputs.
    limits: resource limits for the model, by name: "nesting", "nodes", "rank", "memory" and "generated".
    picklable: False releases a `source` passed as bytes, which is otherwise retained for pickling.
    """
    return Runtime(threads=threads, plugins=plugins).load(source, **options)
