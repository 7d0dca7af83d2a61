import inspect
import re
import shutil

import numpy as np
import pytest
from onnx_models import check_node

import intarsia
from tests.python.scripts import ROOT, run_python
from tests.python.small_models import DIGITS
from tests.python.small_tflite import FRAME, make_quantized_classifier, make_recurrent_codec


def extract_python_examples(page):
    """Yields the code of each example in `page`. A line `<!-- example: NAME -->` starts a new example."""
    parts = re.split(r"^<!-- example: (\w+) -->$", page.read_text(), flags=re.MULTILINE)
    for name, text in zip([page.stem, *parts[1::2]], parts[::2], strict=True):
        if code := "".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)):
            yield pytest.param(page, code, id=f"{page.relative_to(ROOT)}:{name}")


EXAMPLES = [
    example
    for pattern in ("*.md", "docs/**/*.md", "examples/*.md")
    for page in sorted(ROOT.glob(pattern))
    for example in extract_python_examples(page)
]


@pytest.mark.parametrize(("page", "code"), EXAMPLES)
def test_documentation_code_runs(page, code, tmp_path, monkeypatch, capsys):
    """Runs an example's code blocks as one program, in a directory with the files that the pages refer to."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(DIGITS / "digits.onnx", "model.onnx")
    (tmp_path / "model.tflite").write_bytes(make_quantized_classifier())
    (tmp_path / "codec.tflite").write_bytes(make_recurrent_codec())
    if "__main__" in code:  # It spawns subprocesses, which import it from its file.
        (tmp_path / "page.py").write_text(code)
        printed = run_python(tmp_path / "page.py").stdout
    else:
        namespace = {"intarsia": intarsia, "np": np, "check_node": check_node, "x": np.eye(2, dtype=np.float32)}
        exec(compile(code, page, "exec"), namespace | {"frames": np.ones((3, 1, FRAME), np.float32)})
        printed = capsys.readouterr().out
    assert len(printed.splitlines()) >= code.count("print(")


@pytest.mark.parametrize("name", [name for name in intarsia.__all__ if name != "__version__"])
def test_public_api_has_docstrings_and_reference_entries(name):
    reference, public_object = (ROOT / "docs/python.md").read_text(), getattr(intarsia, name)
    package_bases = [base for base in getattr(public_object, "__mro__", ()) if base.__module__.startswith("intarsia")]
    members = {key: value for base in package_bases for key, value in vars(base).items() if not key.startswith("_")}
    documented = {key: value for key, value in members.items() if callable(value) or inspect.isdatadescriptor(value)}
    for key, value in {name: public_object, **documented}.items():
        # Strip the signature that dataclasses and native functions get as an automatic docstring.
        assert re.sub(r"^\w+\(.*", "", value.__doc__ or "").strip(), key
    assert [key for key in (name, *members) if not re.search(rf"`[^`\n]*\b{key}\b", reference)] == []
