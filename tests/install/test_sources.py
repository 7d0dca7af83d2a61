"""Source builds: as a CMake subproject, with missing dependencies, and with an unsupported compiler."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def parent(run_command, tmp_path_factory):
    directory = tmp_path_factory.mktemp("parent")
    run_command(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        ROOT / "tests/install/parent",
        "-B",
        directory,
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    return directory


def test_parent_project_inherits_only_include_path_and_cpp_standard(run_command, parent, tmp_path):
    commands = json.loads((parent / "compile_commands.json").read_text())
    (parent_command,) = [entry["command"] for entry in commands if entry["file"].endswith("parent/main.cpp")]
    # The parent asks for C++17. Raised to C++20, which is GCC 16's default, it needs no -std flag.
    assert {argument for argument in parent_command.split() if argument.startswith("-")} == {
        f"-I{ROOT}/include",
        "-o",
        "-c",
    }
    assert {
        entry["command"].split(" -o ")[1].split("/CMakeFiles")[0]
        for entry in commands
        if entry["command"] != parent_command
    } == {"intarsia/src"}
    run_command("cmake", "--install", parent, "--prefix", tmp_path)
    assert not list(tmp_path.iterdir())


def test_disabled_component_error_names_cmake_option(run_command, parent):
    run_command("cmake", "--build", parent)
    *errors, output = run_command(parent / "parent").splitlines()
    options = [error.rpartition("-DINTARSIA_BUILD_")[2] for error in errors]
    assert options == ["ONNX=ON", "ONNX=ON", "ONNX=ON", "TFLITE=ON", "CPU=ON"]
    assert output == "7"


def test_missing_dependencies_are_listed_in_one_error(tmp_path):
    """The compiler, CMake and Ninja are available. All other dependencies are searched for in an empty directory."""
    modes = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ["INCLUDE", "LIBRARY", "PACKAGE"]]
    command = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", *modes]
    completed = subprocess.run([*command, "-DFLATC=OFF"], capture_output=True, text=True)
    assert completed.returncode != 0
    assert completed.stderr.count("CMake Error") == 1
    listed_packages = completed.stderr.partition("apt-get install ")[2].partition("\n")[0].split()
    assert {*listed_packages, "libc6-dev", "binutils", "ninja-build"} == set(
        (ROOT / "scripts/packages/build.txt").read_text().split()
    )


def test_old_compiler_is_rejected_with_one_error(tmp_path):
    compiler = tmp_path / "old-g++"
    compiler.write_text('#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__=15 "$@"\n')
    compiler.chmod(0o755)
    command = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_CXX_COMPILER={compiler}"]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert completed.returncode != 0
    assert completed.stderr.count("CMake Error") == 1
    message = " ".join(completed.stderr.split())
    assert "needs GCC 16 or later" in message
    assert "old-g++ is GNU 15." in message
