import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import intarsia
from tests.python.io_faults import drop_dac_override, limit_file_size, make_read_only
from tests.python.small_models import parse_model

GRAPH = """g (float[1,32,12,12] x, int64[2] token_ids, uint8[3,64] q)
    => (float[1,48] y, float[2,64] rows, int32[3,64] z) {
    dense = Conv<pads = [1, 1, 1, 1]>(x, dense_weights)
    depthwise = Conv<group = 32>(dense, depthwise_weights)
    upsampled = ConvTranspose<strides = [2, 2]>(depthwise, transposed_weights)
    pooled = GlobalAveragePool(upsampled)
    flat = Flatten(pooled)
    y = MatMul(flat, matrix)
    rows = Gather(table, token_ids)
    z = MatMulInteger(q, integers)
}"""
SHAPES = {
    "dense_weights": (32, 32, 3, 3),
    "depthwise_weights": (32, 1, 3, 3),
    "transposed_weights": (32, 32, 2, 2),
    "matrix": (32, 48),
    "table": (100, 64),
}
INPUTS = {
    "x": np.random.default_rng(0).normal(size=(1, 32, 12, 12)).astype(np.float32),
    "token_ids": np.array([3, 99]),
    "q": np.arange(192, dtype=np.uint8).reshape(3, 64),
}


def make_model(seed):
    random = np.random.default_rng(seed)
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
    weights["integers"] = random.integers(-128, 128, (64, 64), np.int8)
    model = onnx.load_from_string(parse_model(GRAPH))
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


MODEL = make_model(0).SerializeToString()


def compute_output_bytes(model):
    return {name: array.tobytes() for name, array in model.run(INPUTS).items()}


def load_and_verify(source, cache, **options):
    model = intarsia.load(source, cache_dir=cache, **options)
    assert compute_output_bytes(model) == compute_output_bytes(intarsia.load(source, **options))
    return model


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "caché"


@pytest.fixture
def entry(cache):
    load_and_verify(MODEL, cache)
    (entry_path,) = cache.iterdir()
    return entry_path


def test_second_load_maps_entry_without_rewriting_it(cache, entry):
    inode = entry.stat().st_ino
    assert entry.stat().st_size > sum(4 * np.prod(shape) for shape in SHAPES.values())
    model = load_and_verify(MODEL, cache, threads=2)
    assert [file.stat().st_ino for file in cache.iterdir()] == [inode]
    assert str(entry) in Path("/proc/self/maps").read_text()
    shutil.rmtree(cache)
    assert compute_output_bytes(model) == compute_output_bytes(intarsia.load(MODEL, threads=2))


def flip_bit(content, offset):
    return content[:offset] + bytes([content[offset] ^ 0x40]) + content[offset + 1 :]


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated to half": lambda content: content[: len(content) // 2],
    "truncated by one byte": lambda content: content[:-1],
    "zeroed": lambda content: bytes(len(content)),
    "shifted": lambda content: bytes(64) + content,
    "first byte": lambda content: flip_bit(content, 0),
    "middle byte": lambda content: flip_bit(content, len(content) // 2),
    "last byte": lambda content: flip_bit(content, len(content) - 1),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_entry_is_rebuilt(cache, entry, corruption):
    original = entry.read_bytes()
    entry.write_bytes(CORRUPTIONS[corruption](original))
    load_and_verify(MODEL, cache)
    assert entry.read_bytes() == original
    assert list(cache.iterdir()) == [entry]


def test_cache_rejects_entry_from_other_model(cache, entry):
    other = make_model(1).SerializeToString()
    load_and_verify(other, cache)
    (other_entry,) = set(cache.iterdir()) - {entry}
    shutil.copy(entry, other_entry)
    load_and_verify(other, cache)


@pytest.mark.parametrize("options", [{"optimize": False}, {"extra_outputs": ["dense"]}, {"backends": ["reference"]}])
def test_cache_key_includes_options(cache, entry, options):
    load_and_verify(MODEL, cache, **options)
    assert len(set(cache.iterdir()) - {entry}) == 1


def test_cache_key_includes_external_data(cache, tmp_path):
    path, data = tmp_path / "model.onnx", tmp_path / "weights"
    model_contents = set()
    for seed in (0, 1):
        data.unlink(missing_ok=True)
        onnx.save(make_model(seed), path, save_as_external_data=True, location=data.name, size_threshold=0)
        model_contents.add(path.read_bytes())
        os.utime(data, (0, 0))
        load_and_verify(path, cache)
    assert len(model_contents) == 1
    assert len(list(cache.iterdir())) == 2


def test_cache_key_includes_instruction_set(cache, run_cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    environments = [os.environ, os.environ | {"INTARSIA_ISA": "baseline"}]
    for environment in environments:
        run_cli("inspect", "model.onnx", "--cache-dir", cache, env=environment)
    assert len(list(cache.iterdir())) == len({run_cli("--version", env=each).stdout for each in environments})


def test_concurrent_loads_write_one_valid_entry(cache):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: load_and_verify(MODEL, cache, threads=1), range(16)))
    (entry,) = cache.iterdir()
    inode = entry.stat().st_ino
    load_and_verify(MODEL, cache)
    assert entry.stat().st_ino == inode


def test_cache_directory_creation_failure_raises(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(intarsia.Error, match=r"cannot write to the cache in .*file/cache"):
        intarsia.load(MODEL, cache_dir=tmp_path / "file" / "cache")


def test_read_only_cache_directory_serves_existing_entries(cache, run_cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    arguments = ("inspect", "model.onnx", "--cache-dir", cache)
    run_cli(*arguments)
    (entry,) = cache.iterdir()
    make_read_only(cache)
    run_cli(*arguments, preexec_fn=drop_dac_override)
    (tmp_path / "model.onnx").write_bytes(make_model(1).SerializeToString())
    assert "Permission denied" in run_cli(*arguments, status=1, preexec_fn=drop_dac_override).stderr
    assert list(cache.iterdir()) == [entry]


@pytest.mark.parametrize("is_killed", [False, True])
def test_interrupted_write_leaves_no_entry(cache, run_cli, tmp_path, is_killed):
    def inject_write_fault():
        limit_file_size(signal.SIG_DFL if is_killed else signal.SIG_IGN)

    (tmp_path / "model.onnx").write_bytes(MODEL)
    arguments = ("inspect", "model.onnx", "--cache-dir", cache)
    completed = run_cli(*arguments, status=-signal.SIGXFSZ if is_killed else 1, preexec_fn=inject_write_fault)
    assert is_killed or "cannot write to the cache" in completed.stderr
    assert [file.suffix for file in cache.iterdir()] == [".tmp"] * is_killed
    run_cli(*arguments)
    assert len(list(cache.glob("*.weights"))) == 1


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("make_contents", [lambda size: b"", bytes], ids=["truncated", "zeroed"])
def test_model_files_may_be_overwritten_after_load(cache, tmp_path, cached, make_contents):
    path, data = tmp_path / "model.onnx", tmp_path / "weights"
    onnx.save(make_model(0), path, save_as_external_data=True, location=data.name, size_threshold=8192)
    model = intarsia.load(path, cache_dir=cache if cached else None)
    for file in (path, data):
        file.write_bytes(make_contents(file.stat().st_size))
    assert compute_output_bytes(model) == compute_output_bytes(intarsia.load(MODEL))
