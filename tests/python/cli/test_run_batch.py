import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.python.small_models import AFFINE, COUNTER, DIGITS, SUM_AND_DIFFERENCE, make_identity_model
from tests.python.tflite_import.tflite_models import const, one_operator, state, table

ROWS = np.random.default_rng(0).normal(size=(70, 1, 3)).astype(np.float32)


@pytest.fixture
def row_files(tmp_path):
    """Creates a directory with one file per element of ROWS, and returns the paths."""
    (tmp_path / "rows").mkdir()
    for i in np.random.default_rng(0).permutation(len(ROWS)):
        np.save(tmp_path / f"rows/{i:02}.npy", ROWS[i])
    return [f"rows/{i:02}.npy" for i in range(len(ROWS))]


def parse_json_lines(completed):
    return [json.loads(line) for line in completed.stdout.splitlines()]


@pytest.mark.parametrize("threads", [1, 4, 16])
def test_batch_results_are_ordered_for_any_thread_count(run_cli, write_model, row_files, threads):
    completed = run_cli("run", write_model(AFFINE), "-i", "rows", "--json", "--threads", threads)
    assert [record["file"] for record in parse_json_lines(completed)] == row_files
    values = np.float32([record["outputs"]["y"]["values"] for record in parse_json_lines(completed)])
    np.testing.assert_array_equal(values, 2 * ROWS[:, 0] + 1)
    assert completed.stderr.startswith("ran 70 of 70 files in ")


def test_batch_traverses_directory_and_skips_non_inputs(run_cli, tmp_path):
    seven = Image.open(DIGITS / "seven.png")
    for name in ("b.PNG", "a b.jpeg", "old/c.bmp", "tab\t.png", ".thumbnails/d.png", "._b.PNG"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        seven.save(tmp_path / "photos" / name)
    (tmp_path / "photos/notes.txt").touch()
    (tmp_path / "photos/old/loop").symlink_to("..")
    completed = run_cli("run", DIGITS / "digits.onnx", "-i", "photos/", "--top", 1, "--labels", DIGITS / "labels.txt")
    files, classes = zip(*(line.split("\t") for line in completed.stdout.splitlines()), strict=True)
    assert files == ("photos/a b.jpeg", "photos/b.PNG", "photos/old/c.bmp", "photos/tab\\x09.png")
    assert {(line.split()[0], line.split()[2]) for line in classes} == {("7", "seven")}
    assert completed.stderr.count("resized to 8x8") == 1
    assert "skipped 2 file(s)" in completed.stderr


def test_batch_continues_after_invalid_file(run_cli, write_model, row_files, tmp_path):
    (tmp_path / row_files[0]).write_bytes(b"\x93NUMPY")
    np.save(tmp_path / row_files[2], np.zeros(4))
    paths = [*row_files[:4], "missing.npy"]
    completed = run_cli("run", write_model(AFFINE), "-i", *paths, "-o", "out.npz", "--top", 1, "--json", status=1)
    assert [record["file"] for record in parse_json_lines(completed)] == paths
    assert [record["file"] in record.get("error", "") for record in parse_json_lines(completed)] == [
        True,
        False,
        True,
        False,
        True,
    ]
    assert parse_json_lines(completed)[1]["top"] == [[{"index": ROWS[1].argmax(), "score": 2 * ROWS[1].max() + 1}]]
    assert completed.stderr.count("error: ") == 3
    assert "ran 2 of 5 files" in completed.stderr
    assert list(np.load(tmp_path / "out.npz")) == ["rows/01.npy/y", "rows/03.npy/y"]


def test_nothing_is_saved_if_every_file_fails(run_cli, write_model, row_files, tmp_path):
    (tmp_path / "out.npz").write_text("old")
    run_cli("run", write_model(make_identity_model("int8[2]")), "-i", "rows", "-o", "out.npz", status=1)
    assert (tmp_path / "out.npz").read_text() == "old"


def test_files_with_same_basename_are_saved_separately(run_cli, write_model, tmp_path):
    for i, directory in enumerate(["in/ab", "in/ac"]):
        (tmp_path / directory).mkdir(parents=True)
        np.save(tmp_path / directory / "x.npy", ROWS[i])
    arguments = ("run", write_model(AFFINE), "-i", tmp_path / "in/ab/x.npy", "in/ab/../ac/x.npy", "in/ab/x.npy")
    assert run_cli(*arguments, "-o", "out.npz").stdout == ""
    run_cli(*arguments, "-o", "new/out/")
    archive = np.load(tmp_path / "out.npz")
    assert list(archive) == ["ab/x.npy/y", "ac/x.npy/y"]
    for i, name in enumerate(["ab/x.npy", "ac/x.npy"]):
        np.testing.assert_array_equal(archive[f"{name}/y"], 2 * ROWS[i] + 1)
        np.testing.assert_array_equal(np.load(tmp_path / f"new/out/{name}.npz")["y"], 2 * ROWS[i] + 1)


def test_single_file_can_be_saved_to_directory(run_cli, write_model, row_files, tmp_path):
    run_cli("run", write_model(AFFINE), "-i", row_files[5], "-o", "out/")
    np.testing.assert_array_equal(np.load(tmp_path / "out/05.npy.npz")["y"], 2 * ROWS[5] + 1)


def test_non_utf8_file_name_produces_valid_results(run_cli, write_model, row_files, tmp_path):
    (tmp_path / row_files[0]).rename(tmp_path / os.fsdecode(b"rows/caf\xe9.npy"))
    assert len(parse_json_lines(run_cli("run", write_model(AFFINE), "-i", "rows", "--json", "-o", "out.npz"))) == len(
        ROWS
    )
    assert len(dict(np.load(tmp_path / "out.npz"))) == len(ROWS)


@pytest.mark.parametrize(
    "arguments",
    ["a=a.npy b/1.npy b/2.npy", "b a=a.npy", "b=b a.npy", "1.npz 2.npz", "a=3 b"],
)
def test_other_inputs_are_shared_or_read_per_file(run_cli, write_model, tmp_path, arguments):
    a = np.full((2, 3), 3, np.float32)
    np.save(tmp_path / "a.npy", a)
    (tmp_path / "b").mkdir()
    for i in (1, 2):
        np.save(tmp_path / f"b/{i}.npy", np.full_like(a, i))
        np.savez(tmp_path / f"{i}.npz", a=a, b=np.full_like(a, i))
    completed = run_cli("run", write_model(SUM_AND_DIFFERENCE), "-i", *arguments.split(), "--json")
    assert [record["outputs"]["difference"]["values"] for record in parse_json_lines(completed)] == [[2] * 6, [1] * 6]


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (AFFINE, "empty", "empty contains no JPEG"),
        (AFFINE, "missing/", "cannot read missing/: No such file"),
        (AFFINE, "rows -o out.npy", "specify a .npz file or a DIRECTORY/"),
        (AFFINE, "rows -o missing/out.npz", "cannot write missing/out.npz"),
        (AFFINE, "rows --labels missing.txt -o out.npz", "missing.txt"),
        (SUM_AND_DIFFERENCE, "rows", "pass the others as NAME=FILE"),
        (SUM_AND_DIFFERENCE, "a=rows b=rows", "only one input can be a directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_batch_reports_shared_error_once(run_cli, write_model, row_files, tmp_path, model, arguments, message):
    (tmp_path / "empty").mkdir()
    completed = run_cli("run", write_model(model), "-i", *arguments.split(), status=1)
    assert (completed.stdout, completed.stderr.count("error: ")) == ("", 1)
    assert message in completed.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "model.onnx", "rows"]


def test_state_is_reset_for_each_file(run_cli, write_model, tmp_path):
    one = const([[1.0]])
    total, _ = one_operator(
        "RNN", [np.float32([[0]]), one, one, const([0.0]), state(1, 1)], options=table("RNNOptions")
    )
    for name in "ab":
        np.save(tmp_path / name, np.float32([[3]]))
    completed = run_cli("run", write_model(total.bytes()), "-i", "a.npy", "b.npy", "--threads", 1)
    assert [line.split()[-1] for line in completed.stdout.splitlines()] == ["3", "3"]


@pytest.fixture
def counter_files(tmp_path):
    """Input files for COUNTER. The run on the third does not terminate."""
    for name, count in zip("abcd", [1, 2, 2**62, 4], strict=True):
        np.save(tmp_path / f"{name}.npy", np.int64(count))
    return [f"{name}.npy" for name in "abcd"]


def test_timeout_applies_per_file(run_cli, write_model, counter_files):
    completed = run_cli("run", write_model(COUNTER), "-i", *counter_files, "--timeout", 0.5, status=1)
    assert [line.split()[-1] for line in completed.stdout.splitlines()] == ["1", "2", "4"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_preserves_completed_results(cli_path, write_model, counter_files, tmp_path, signal_number):
    with subprocess.Popen(
        [cli_path, "run", write_model(COUNTER), "-i", *counter_files, "-o", "out.npz", "--json", "--threads", "1"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    ) as process:
        assert [json.loads(process.stdout.readline())["file"] for _ in range(2)] == counter_files[:2]
        process.send_signal(signal_number)
        assert "stopped with 2 remaining" in process.stderr.read()
    assert process.returncode == -signal_number
    assert dict(np.load(tmp_path / "out.npz")) == {"a.npy/total": 1, "b.npy/total": 2}


def test_progress_shows_only_on_a_terminal(cli_path, run_cli, write_model, row_files, tmp_path):
    arguments = ("run", write_model(AFFINE), "-i", *row_files[:3])
    assert "\x1b" not in run_cli(*arguments).stderr
    master_fd, terminal_fd = pty.openpty()
    completed = subprocess.run(
        [cli_path, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal_fd, check=True
    )
    terminal_output = b""
    while b"files in" not in terminal_output:
        terminal_output += os.read(master_fd, 1 << 16)
    os.close(master_fd)
    os.close(terminal_fd)
    assert b"] 3/3, " in terminal_output
    assert terminal_output.rsplit(b"\r\x1b[K", 1)[1].startswith(b"ran 3 of 3")
    assert completed.stdout.count(b"\n") == 3
