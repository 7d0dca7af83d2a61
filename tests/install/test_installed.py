"""Tests of the library after `cmake --install`. The shared and static libraries are linked from the same objects."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import intarsia
from bench.cases import BUILD_DIRECTORY

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL, IMAGE = EXAMPLES / "digits/digits.onnx", EXAMPLES / "digits/seven.png"
C_SOURCES = [EXAMPLES / "c/classify.c", EXAMPLES / "image/read_image.c"]
# The distribution's own libstdc++ and libgcc_s, which can be older than the compiler's.
SYSTEM_LIBRARY_DIRECTORY = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"


def relink(run_command, *, shared, self_contained):
    options = [f"-DBUILD_SHARED_LIBS={shared:d}", f"-DINTARSIA_SELF_CONTAINED={self_contained:d}"]
    run_command("cmake", BUILD_DIRECTORY, *options)
    run_command("cmake", "--build", BUILD_DIRECTORY, "--target", "intarsia_cli", "intarsia_opencl", "intarsia_python")


def assert_no_shared_libstdcxx(run_command, *binaries):
    for binary in binaries:
        assert "libstdc++" not in run_command("readelf", "--dynamic", binary), binary


@pytest.fixture(scope="module")
def install_directory(run_command, tmp_path_factory):
    """A directory with the Debian package, the Python package linked as in a wheel, and the prefixes `shared` and
    `static`, each moved after it was installed."""
    directory = tmp_path_factory.mktemp("installed")
    relink(run_command, shared=True, self_contained=True)
    run_command("cpack", "--config", BUILD_DIRECTORY / "CPackConfig.cmake", "-B", directory)
    relink(run_command, shared=False, self_contained=True)
    shutil.copytree(BUILD_DIRECTORY / "python/intarsia", directory / "python/intarsia")
    for kind in ["shared", "static"]:
        relink(run_command, shared=kind == "shared", self_contained=False)
        run_command("cmake", "--install", BUILD_DIRECTORY, "--strip", "--prefix", directory / "first")
        (directory / "first").rename(directory / kind)
    return directory


@pytest.fixture(params=["shared", "static"])
def prefix(request, install_directory):
    return install_directory / request.param


@pytest.fixture
def shared_library(install_directory):
    return next(install_directory.glob("shared/lib*/libintarsia.so"))


def build_project(run_command, project, prefix, directory):
    run_command("cmake", "-G", "Ninja", "-S", project, "-B", directory, f"-DCMAKE_PREFIX_PATH={prefix}")
    run_command("cmake", "--build", directory)


def test_examples_build_as_standalone_project(run_command, prefix, tmp_path):
    build_project(run_command, EXAMPLES, prefix, tmp_path)
    for program in ["classify", "classify_c"]:
        assert run_command(tmp_path / program, MODEL, IMAGE).startswith("class 7,")
    assert ("libintarsia" in run_command("ldd", tmp_path / "classify")) == (prefix.name == "shared")


def test_c_only_project_links_library(run_command, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 4.4)
        project(only_c LANGUAGES C)
        find_package(intarsia {intarsia.__version__} REQUIRED)
        add_executable(classify "{C_SOURCES[0]}" "{C_SOURCES[1]}")
        target_include_directories(classify PRIVATE /usr/include/stb)
        target_link_libraries(classify PRIVATE intarsia::intarsia)""")
    build_project(run_command, tmp_path, prefix, tmp_path / "build")
    assert run_command(tmp_path / "build/classify", MODEL, IMAGE).startswith("class 7,")


def test_c_program_builds_with_pkg_config(run_command, prefix, tmp_path):
    directory = next(prefix.glob("lib*/pkgconfig"))
    flags = shlex.split(run_command("pkg-config", "--cflags", "--libs", "intarsia", PKG_CONFIG_PATH=directory))
    run_command("cc", *C_SOURCES, "-I/usr/include/stb", *flags, "-o", tmp_path / "classify")
    assert run_command(tmp_path / "classify", MODEL, IMAGE, LD_LIBRARY_PATH=directory.parent).startswith("class 7,")


def test_cli_finds_library_and_opencl_plugin(run_command, prefix):
    assert run_command(prefix / "bin/intarsia", "run", MODEL, "-i", IMAGE, "--top", 1).startswith("7 ")
    assert "opencl:0" in run_command(prefix / "bin/intarsia", "devices")


def test_headers_include_only_public_and_standard_headers(install_directory):
    headers = list(install_directory.glob("shared/include/intarsia/*"))
    assert headers
    for header in headers:
        for name in re.findall(r'^#include [<"](.*)[>"]', header.read_text(), re.MULTILINE):
            assert re.fullmatch(r"[a-z_]+|std[a-z]+\.h", name) or (header.parents[1] / name).exists(), header


def test_shared_library_size_and_soname(run_command, shared_library):
    assert shared_library.stat().st_size <= 6 << 20
    assert f"[libintarsia.so.{intarsia.__version__.rpartition('.')[0]}]" in run_command("readelf", "-d", shared_library)


def test_shared_library_exports_only_public_symbols(run_command, install_directory, shared_library):
    identifiers = set(
        re.findall(
            r"\w+", "".join(header.read_text() for header in install_directory.glob("shared/include/intarsia/*"))
        )
    )
    symbols = run_command(
        "nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", shared_library
    ).splitlines()
    c_functions = re.findall(
        r"^INTARSIA_API .*?(\w+)\(", (install_directory / "shared/include/intarsia/c_api.h").read_text(), re.M
    )
    assert set(c_functions) == {symbol for symbol in symbols if symbol.startswith("intarsia_")} != set()
    for symbol in symbols:
        name = re.match(r"(?:(?:typeinfo|typeinfo name|vtable) for )?(intarsia[\w:~]+)", symbol)
        assert name and set(re.findall(r"\w+", name[1])) <= identifiers, symbol


def test_debian_package_declares_dependencies_and_runs_with_system_libraries(run_command, install_directory, tmp_path):
    (package,) = install_directory.glob(f"intarsia_{intarsia.__version__}_*.deb")
    assert "libc6" in run_command("dpkg-deb", "--field", package, "Depends")
    run_command("dpkg-deb", "--extract", package, tmp_path)
    program = tmp_path / "usr/bin/intarsia"
    assert_no_shared_libstdcxx(run_command, program, *tmp_path.rglob("*.so"))
    command = [program, "run", MODEL, "-i", IMAGE, "--top", 1]
    for backend in ["cpu", "opencl"]:
        assert run_command(*command, "--backends", backend, LD_LIBRARY_PATH=SYSTEM_LIBRARY_DIRECTORY).startswith("7 ")
    # The library throws this exception and the CLI catches it, each with its own libstdc++.
    failed = subprocess.run([program, "inspect", IMAGE], capture_output=True, text=True)
    assert (failed.returncode, failed.stderr[:7]) == (1, "error: ")


def test_self_contained_python_package_runs_with_system_libraries(run_command, install_directory):
    assert_no_shared_libstdcxx(run_command, *install_directory.glob("python/intarsia/*.so"))
    script = f"""
import intarsia, numpy as np
print(intarsia.__file__)
for backend in ["cpu", "opencl"]:
    model = intarsia.load("{MODEL}", backends=[backend])
    print(model.run({{"image": np.zeros((1, 1, 8, 8), np.float32)}})["probabilities"].shape)"""
    output = run_command(
        sys.executable, "-c", script, PYTHONPATH=install_directory / "python", LD_LIBRARY_PATH=SYSTEM_LIBRARY_DIRECTORY
    )
    assert output.splitlines() == [str(install_directory / "python/intarsia/__init__.py"), "(1, 10)", "(1, 10)"]
