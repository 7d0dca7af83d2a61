"""Output destinations for -o and the other file options, and write failures."""

import io
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.python.io_faults import drop_dac_override, limit_file_size, make_read_only
from tests.python.small_models import AFFINE, make_identity_model

RUN = ("run", "model.onnx", "-i", "x=1")
WRITERS = [
    "run model.onnx -i x=1 -o",
    "run model.onnx -i x.npy y.npy -o",
    "inspect model.onnx --dot",
    "inspect model.onnx --shape 1,3 --html",
    "bench model.onnx --seconds 0 --trace",
    "plan blocks.csv -o",
    "plan blocks.csv --svg",
]


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(AFFINE)
    (tmp_path / "blocks.csv").write_text("id,lower,upper,size\na,0,1,4\n")
    for name in "xy":
        np.save(tmp_path / name, np.ones((1, 3), np.float32))


def is_expected_archive(contents):
    return np.load(io.BytesIO(contents))["y"].tolist() == [[3, 3, 3]]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("fault", ["full disk", "read-only file", "read-only directory"])
def test_failed_write_preserves_existing_file(run_cli, tmp_path, writer, fault):
    directory = tmp_path / "out"
    directory.mkdir()
    (directory / "file").write_text("old")
    limit, cause = limit_file_size, "File too large"
    if fault != "full disk":
        limit, cause = drop_dac_override, "Permission denied"
        make_read_only(directory if fault == "read-only directory" else directory / "file")
    completed = run_cli(*writer.split(), "out/file", status=1, preexec_fn=limit)
    assert f"error: cannot write out/file: {cause}" in completed.stderr
    assert [(path.name, path.read_text()) for path in directory.iterdir()] == [("file", "old")]


@pytest.mark.parametrize("writer", WRITERS)
def test_full_device_is_an_error(cli_path, run_cli, tmp_path, writer):
    assert "cannot write /dev/full: No space left" in run_cli(*writer.split(), "/dev/full", status=1).stderr
    with Path("/dev/full").open("w") as full:
        completed = subprocess.run([cli_path, *writer.split()[:-1]], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert completed.returncode == 1
    assert b"No space left" in completed.stderr


def test_kill_during_write_preserves_existing_file(run_cli, tmp_path):
    (tmp_path / "out.npz").write_text("old")
    run_cli(*RUN, "-o", "out.npz", status=-signal.SIGXFSZ, preexec_fn=lambda: limit_file_size(signal.SIG_DFL))
    assert (tmp_path / "out.npz").read_text() == "old"
    run_cli(*RUN, "-o", "out.npz")
    assert is_expected_archive((tmp_path / "out.npz").read_bytes())


def test_concurrent_writes_are_atomic(run_cli, write_model, tmp_path):
    model = write_model(make_identity_model("float[300000]"))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda value: run_cli("run", model, "-i", f"x={value}", "-o", "out.npz"), range(4)))
    assert np.unique(np.load(tmp_path / "out.npz")["y"]).tolist() in ([0], [1], [2], [3])


def test_write_preserves_symlink_and_target_mode(run_cli, tmp_path):
    target = tmp_path / "store" / ("long" * 62 + ".npy")
    target.parent.mkdir()
    (tmp_path / "store/inner_link").symlink_to(target.name)
    (tmp_path / "link.npy").symlink_to("store/inner_link")
    run_cli(*RUN, "-o", "link.npy")
    target.chmod(0o600)
    run_cli("run", "model.onnx", "-i", "x=2", "-o", "link.npy")
    assert (tmp_path / "link.npy").is_symlink()
    assert np.load(target).tolist() == [[5, 5, 5]]
    assert target.stat().st_mode & 0o777 == 0o600


def test_symlink_loop_is_an_error(run_cli, tmp_path):
    (tmp_path / "link").symlink_to("link")
    assert "cannot write link: Too many levels" in run_cli(*RUN, "-o", "link", status=1).stderr


def test_named_pipe_receives_complete_archive(run_cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    run_cli(*RUN, "-o", "pipe")
    assert is_expected_archive(os.read(reader, 1 << 16))
    os.close(reader)
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_output_file_uses_stdout_exclusively(cli_path, run_cli, tmp_path, name):
    completed = subprocess.run(
        [cli_path, *RUN, "--top", "1", "-o", name], cwd=tmp_path, capture_output=True, check=True
    )
    run_cli(*RUN, "-o", "out.npz")
    assert completed.stdout == (tmp_path / "out.npz").read_bytes()
    assert completed.stderr.startswith(b"0 3\n")
    assert run_cli("plan", "blocks.csv", "-o", name).stdout == "id,lower,upper,size,offset\na,0,1,4,0\n"


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_redirected_stream_is_appended_to(cli_path, tmp_path, stream):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run(
            [cli_path, "plan", "blocks.csv", "-o", f"/dev/{stream}"], cwd=tmp_path, check=True, **{stream: log}
        )
    assert (tmp_path / "log").read_text() == "earlier\nid,lower,upper,size,offset\na,0,1,4,0\n"
