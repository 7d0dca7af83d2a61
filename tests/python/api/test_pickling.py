import copy
import multiprocessing
import os
import pickle
import shutil
import sys
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import intarsia
from bench.cases import BUILD_DIRECTORY
from tests.python.small_models import AFFINE, POWER, parse_model
from tests.python.small_tflite import FRAME, make_recurrent_codec

LARGE_SIZE = 400_000  # Element count above the threshold for spilling to a temporary file.


def make_table_model(value, size=1000):
    model = onnx.load_from_string(parse_model("g (int64 i) => (float y) { y = Gather(table, i) }"))
    model.graph.initializer.append(numpy_helper.from_array(np.full(size, value, np.float32), "table"))
    return model


def run_lookup(model):
    return model.run({"i": 7})["y"].item()


def pickle_round_trip(instance):
    return pickle.loads(pickle.dumps(instance))


def save_model(directory, value, is_external, size=1000):
    """Saves the model. An existing model is overwritten in place, with the same file sizes."""
    (directory / "data").mkdir(parents=True, exist_ok=True)
    model = make_table_model(value, size)
    if is_external:
        weights = model.graph.initializer[0]
        (directory / "data/weights").write_bytes(weights.raw_data)
        onnx.external_data_helper.set_external_data(weights, "data/weights")
        weights.ClearField("raw_data")
    path, content = directory / "model.onnx", model.SerializeToString()
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)
    return path


parametrize_layout = pytest.mark.parametrize("is_external", [False, True], ids=["one file", "external data"])


@parametrize_layout
@pytest.mark.parametrize("size", [1000, LARGE_SIZE])
@pytest.mark.parametrize("file_state", ["kept", "removed", "replaced"])
def test_pickle_is_independent_of_source_files(tmp_path, is_external, size, file_state):
    original = intarsia.load(save_model(tmp_path / "a", 1, is_external, size))
    data = pickle.dumps(original)
    if file_state == "removed":
        shutil.rmtree(tmp_path / "a")
    if file_state == "replaced":
        save_model(tmp_path / "a", 2, is_external, size)
    model = pickle.loads(data)
    assert (run_lookup(model), run_lookup(pickle_round_trip(model)), repr(model)) == (1, 1, repr(original))


@parametrize_layout
def test_pickle_rejects_file_modified_after_load(tmp_path, is_external):
    model = intarsia.load(save_model(tmp_path, 1, is_external))
    changed = tmp_path / ("data/weights" if is_external else "model.onnx")
    before = changed.stat()
    save_model(tmp_path, 2, is_external)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(intarsia.Error, match=f'{changed.name}" has changed'):
        pickle.dumps(model)
    changed.unlink()
    with pytest.raises(intarsia.Error, match=f'{changed.name}": No such file'):
        pickle.dumps(model)
    assert run_lookup(model) == 1


def test_pickle_resolves_relative_paths_at_load_time(tmp_path, monkeypatch):
    for name, value in (("a", 1), ("b", 2)):
        save_model(tmp_path / name, value, is_external=True)
    monkeypatch.chdir(tmp_path / "a")
    plugin = os.path.relpath(BUILD_DIRECTORY / "examples/plugin/libsample_plugin.so")
    model = intarsia.load("model.onnx", cache_dir="cache", plugins=[plugin])
    monkeypatch.chdir(tmp_path / "b/data")
    assert run_lookup(pickle_round_trip(model)) == 1
    monkeypatch.chdir(tmp_path / "b")
    assert run_lookup(pickle_round_trip(model)) == 1
    assert not Path("cache").exists()


@pytest.mark.parametrize("size", [1000, LARGE_SIZE])
def test_source_bytes_may_be_modified_after_load(size):
    source = bytearray(make_table_model(1, size).SerializeToString())
    reference_count = sys.getrefcount(source)
    model = intarsia.load(source)
    assert sys.getrefcount(source) == reference_count
    source[:] = b""
    assert run_lookup(pickle_round_trip(model)) == run_lookup(copy.deepcopy(model)) == 1


def count_mapped_temporary_files():
    return Path("/proc/self/maps").read_text().count("(deleted)")


def test_source_bytes_are_not_copied_or_written_to_disk():
    source, before = make_table_model(1, LARGE_SIZE).SerializeToString(), count_mapped_temporary_files()
    tracemalloc.start()
    model = intarsia.load(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(source) / 4
    unpickled = pickle_round_trip(model)
    assert (run_lookup(unpickled), count_mapped_temporary_files()) == (1, before)
    reference_count = sys.getrefcount(source)
    unpicklable = intarsia.load(source, picklable=False)
    assert (run_lookup(unpicklable), sys.getrefcount(source)) == (1, reference_count)


@pytest.mark.parametrize("has_temp_directory", [True, False])
def test_unpickle_spills_to_temporary_file_when_possible(tmp_path, monkeypatch, has_temp_directory):
    data, before = (
        pickle.dumps(intarsia.load(path := save_model(tmp_path, 1, False, LARGE_SIZE))),
        count_mapped_temporary_files(),
    )
    path.unlink()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_temp_directory else tmp_path / "missing"))
    model = pickle.loads(data)
    assert count_mapped_temporary_files() == before + has_temp_directory
    assert run_lookup(pickle_round_trip(model)) == 1
    del model
    assert count_mapped_temporary_files() == before


def test_unpicklable_objects_raise():
    model = intarsia.load(AFFINE, picklable=False)
    with pytest.raises(intarsia.Error, match="picklable=False"):
        pickle.dumps(model)
    with pytest.raises(intarsia.Error, match="pickle its model"):
        pickle.dumps(model.working_memory())


class BinPerBlock:
    def pack(self, blocks):
        return [intarsia.MemBin([block], block.size) for block in blocks]


def test_pickle_preserves_load_time_options():
    options = {"backends": ["reference"], "extra_outputs": ["square"], "limits": {"memory": 50_000}}
    runtime = intarsia.Runtime(threads=3)
    models = runtime.load(POWER, memory_strategy=BinPerBlock(), **options), runtime.load(AFFINE)
    for option in options.values():
        option.clear()
    same_runtime, (model, _) = pickle_round_trip((runtime, models))
    assert same_runtime.threads == 3
    assert [output.name for output in model.outputs] == ["y", "square"]
    program = model.describe_program({"x": (4, 4)})
    assert (program.steps[0].backend, program.arenas[0].strategy) == ("reference", "BinPerBlock")
    with pytest.raises(intarsia.Error, match='limit "memory"'):
        model.describe_program({"x": (200, 200)})


def test_pickle_preserves_signature_and_resets_state():
    model, frame = intarsia.load(make_recurrent_codec(), signature="decode"), {"audio": np.ones((1, FRAME), np.float32)}
    first, second = (model.run(frame)["features"] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_array_equal(pickle_round_trip(model).run(frame)["features"], first)


def run_lookup_and_read_mappings(model):
    return run_lookup(model), Path("/proc/self/maps").read_text()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_workers_share_cache_and_propagate_errors(tmp_path, method):
    model = intarsia.load(
        save_model(tmp_path, 3, is_external=True, size=LARGE_SIZE), threads=2, cache_dir=tmp_path / "cache"
    )
    (entry,) = (tmp_path / "cache").iterdir()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as workers:
        value, mappings = workers.submit(run_lookup_and_read_mappings, model).result(120)
        error = workers.submit(run_lookup, intarsia.load(AFFINE)).exception(120)
    assert value == 3
    assert str(entry) in mappings
    assert (type(error), error.code) == (intarsia.Error, "invalid_argument")
