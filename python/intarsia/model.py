"""A loaded model."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from intarsia import _core, _sources
from intarsia.description import ModelDescription, ProgramDescription, RunReport, TensorInfo
from intarsia.error import Error
from intarsia.future import Future, RequestListener
from intarsia.options import LoadOptions, Source, snapshot_options, to_native_options, to_native_strategies
from intarsia.working_memory import WorkingMemory


def _to_native_source(source: Source) -> bytes | memoryview:
    """Returns a path encoded as bytes, or a memoryview of the serialized model."""
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        view = memoryview(source)
        return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    hint = "; pass its SerializeToString()" if hasattr(source, "SerializeToString") else ""
    raise Error(f"expected a model's path or its bytes, got {type(source).__name__}{hint}")


class Model(_core.Model):
    """A model returned by `intarsia.load`. It is immutable, and any number of threads may run it concurrently.

    A pickle contains the model's file contents and load options, so it loads on any machine. It omits recurrent state.
    Pickling raises Error if a source file was modified or deleted after loading.
    """

    def __init__(self, runtime: _core.Runtime, source: Source, options: LoadOptions) -> None:
        native_source = _to_native_source(source)
        self._strategies = to_native_strategies(options.get("memory_strategy"))  # The extension module borrows these.
        super().__init__(runtime, native_source, to_native_options(options), self._strategies)
        self._runtime = runtime
        self._options = snapshot_options(options)
        path = None if isinstance(native_source, memoryview) else Path(os.fsdecode(native_source))
        self._name = path.name if path else ""
        self._source: _sources.FileSource | _sources.InMemorySource | _sources.TemporaryFileSource | None = None
        if options.get("picklable") not in (None, True):
            return
        if path:
            self._source = _sources.FileSource(path.absolute(), self._get_source_files())
        else:
            self._source = _sources.InMemorySource({"": source if isinstance(source, bytes) else bytes(native_source)})

    @cached_property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """Each input's name, element type, shape and quantization, in the file's order."""
        return self._get_inputs()

    @cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """Each output's name, element type, shape and quantization, in the order that `run` returns them."""
        return self._get_outputs()

    def working_memory(self, arena: _core.Arena | None = None) -> WorkingMemory:
        """Creates working memory for one thread or stream. Models that run sequentially can share one `arena`."""
        return WorkingMemory(self, arena)

    def submit(
        self,
        inputs: Mapping[str, Any],
        *,
        priority: Literal["high", "normal", "low"] = "normal",
        memory: WorkingMemory | None = None,
        outputs: Mapping[str, Any] | None = None,
        zero_copy: Literal["prefer", "require"] = "prefer",
        report: RunReport | None = None,
        timeout: float | None = None,
    ) -> Future:
        """Enqueues a `run`, blocking while the queue is full. Do not modify the arrays until the future is done.

        Requests on the same `memory` run in submission order. The interpreter completes all requests before it exits,
        unless Ctrl-C causes or interrupts the exit.
        """
        listener = RequestListener(self, memory)
        listener.future._attach_request(
            self._submit(listener, priority, inputs, memory, outputs, zero_copy, report, timeout)
        )
        return listener.future

    def describe(self) -> ModelDescription:
        """Returns the nodes of the optimized graph, each with its backend, and the edges between backends."""
        return self._describe()

    def describe_program(self, shapes: Mapping[str, Sequence[int]] | None = None) -> ProgramDescription:
        """Returns the steps and memory plan for `shapes`. Only inputs with free dimensions need an entry."""
        return self._describe_program(dict(shapes or {}))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._source is None:
            raise Error("cannot pickle a model that was loaded with picklable=False", "invalid_state")
        return _unpickle, (self._runtime, self._options, self._name, self._source.path, self._source.read_contents())

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self.inputs, self.outputs))
        return f"<intarsia.Model {f'{self._name!r} ' if self._name else ''}({inputs}) -> ({outputs})>"


def _unpickle(
    runtime: _core.Runtime, options: LoadOptions, name: str, path: Path | None, contents: _sources.FileContents
) -> Model:
    # If identical files exist locally, the new model can be pickled again without retaining a copy.
    if path and (stamps := _sources.get_stamps_if_identical(path, contents)):
        model = Model(runtime, path, options)
        if isinstance(model._source, _sources.FileSource) and model._source.stamps == stamps:
            return model
    with _sources.materialize_model(contents, name) as source:
        model = Model(runtime, source, {**options, "picklable": False})
    model._options, model._name, model._source = options, name, _sources.make_unpickled_source(path, contents)
    return model
