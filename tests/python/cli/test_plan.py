import csv
import html.parser
import json
import xml.etree.ElementTree as ET

import onnx
import pytest

from tests.python.small_models import POWER

HEADER = "id,lower,upper,size\n"
ROWS = "a,0,1,100\nb,1,2,60\nc,1,3,40\n"
# Four bytes are live at every step, but the optimal plan needs five.
OPTIMUM_ABOVE_BOUND = HEADER + "a,0,1,2\nb,0,2,2\nc,1,3,1\nd,1,4,1\ne,2,3,1\nf,2,4,1\ng,3,5,2\nh,4,5,2\n"
MARKUP = "</title><script>alert('&amp;\")</script>"


@pytest.fixture
def run_plan(run_cli, tmp_path):
    def run(text, *options, status=0):
        (tmp_path / "blocks.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_cli("plan", "blocks.csv", "-o", "plan.csv", *options, status=status)

    return run


@pytest.fixture
def read_saved_plan(tmp_path):
    def read():
        with (tmp_path / "plan.csv").open(newline="") as file:
            return [{name.lower(): field for name, field in row.items()} for row in csv.DictReader(file)]

    return read


def parse_summary(completed):
    return dict(line.split()[:2] for line in completed.stdout.splitlines())


def test_saves_input_columns_and_offset(run_plan, tmp_path):
    completed = run_plan('id,lower,upper,size,Note,alignment\n"a, ""1""",0,1,100,x,\nb,0,1,8,,64\n')
    assert parse_summary(completed) == {"blocks": "2", "bound": "108", "size": "108", "optimal": "yes"}
    expected = 'id,lower,upper,size,Note,alignment,offset\n"a, ""1""",0,1,100,x,,8\nb,0,1,8,,64,0\n'
    assert (tmp_path / "plan.csv").read_text() == expected
    assert "offsets are recomputed" in run_plan(expected).stderr
    assert (tmp_path / "plan.csv").read_text() == expected


@pytest.mark.parametrize(
    "text",
    [
        (HEADER + ROWS).replace("\n", "\r\n").encode("utf-8-sig"),
        (HEADER + ROWS).replace(",", "\t").encode("utf-16"),
        ("\ufeff" + HEADER + ROWS).encode("utf-16-be"),
        '"id"|"lower"|"upper"|"size"\n' + ROWS.replace(",", "|"),
        'Buffers;"measured,\nin bytes"\n' + (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace("\n", "\r").rstrip(),
        HEADER + "a,0E+00,1.0e+00,1.0000e+02\nb,1,2,6.0E+01\nc,1,3,40\n",
        "```csv\n" + HEADER + ROWS + "```\n",
        "sep=;\n" + (HEADER + ROWS).replace(",", ";").replace("100", "100,0"),
        'My buffers,,,\n,,,\n SIZE , Upper,"ID",lower,\n\n100, 1 ,a,0,\n60.0,2, "b",1\n,,,\n+40,3,c,1\n# the end\n',
    ],
)
def test_reads_spreadsheet_csv_variants(run_plan, read_saved_plan, text):
    run_plan(HEADER + ROWS)
    expected = read_saved_plan()
    run_plan(text)
    assert read_saved_plan() == expected


def test_quote_inside_an_unquoted_field_is_literal(run_plan, tmp_path):
    run_plan(HEADER + 'a 5",0,1,4\nb 3",0,1,4\n', "--svg=plan.svg")
    titles = [element.text for element in ET.parse(tmp_path / "plan.svg").findall(".//{*}rect/{*}title")]
    assert sorted(title.partition(":")[0] for title in titles) == ['a 5"', 'b 3"']


def test_json_includes_offsets(run_plan, read_saved_plan):
    actual = json.loads(run_plan(HEADER + ROWS, "--json").stdout)
    blocks = [{"id": row["id"], "offset": int(row["offset"])} for row in read_saved_plan()]
    assert actual == {"bound": 100, "size": 100, "is_optimal": True, "blocks": blocks}


def test_end_column_is_inclusive(run_plan):
    completed = run_plan("buffer_id,start,end,size\n" + ROWS)
    assert parse_summary(completed)["size"] == "200"
    assert "last step" in completed.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header found"),
        (ROWS, "no header found"),
        ("id,lower,upper\n", 'line 1: missing required column "size"'),
        ("id,lower,upper,end,size\n", 'line 1: columns "upper" and "end" specify the same field'),
        (HEADER + "\na,0,1,1.000\n", 'line 3: size is "1.000"; expected an integer'),
        (HEADER + "a,0,1,1.05E+06\n", 'line 2: size is "1.05E+06"'),
        (HEADER + "a,0,1,1.25e+01\n", 'line 2: size is "1.25e+01"'),
        (HEADER + "a,0,1,1e+\n", 'line 2: size is "1e+"'),
        (HEADER + "a,0,1,1,024\n", "line 2: row has 5 fields, but the header has 4"),
        (HEADER + "a,0,1\n", "line 2: size is empty"),
        (HEADER + "a,0,1,-4\n", "line 2: size=-4 is negative"),
        (HEADER + f"a,0,1,{2**63}\n", "overflows int64"),
        (HEADER + f"a,0,1,{2**61}\nb,0,1,{2**61}\n", "total size of the blocks exceeds"),
        (HEADER + "a,2,2,4\n", "line 2: empty lifetime"),
        (HEADER + ROWS + "b,0,1,4\n", 'line 5: duplicate id "b", first used on line 3'),
        (HEADER + ROWS + "Total,2,6,200\n", 'line 5: "Total" appears to be a total of the preceding rows'),
        (HEADER + '"a,0,1,4\n', "line 2: unterminated quoted field"),
        (HEADER + '"a\r\nb",0,1,4\nc,0,1\n', "line 4: size is empty"),
        ((HEADER + ROWS).encode("utf-16")[:-1], "not valid UTF-16"),
        ((HEADER + "\ud800" + ROWS).encode("utf-16", "surrogatepass"), "not valid UTF-16"),
        ("lower,upper,size,alignment\n0,1,4,24\n", "line 2: alignment=24 is not a power of two"),
    ],
)
def test_invalid_csv_error_reports_line_and_cause(run_plan, tmp_path, text, message):
    assert message in run_plan(text, status=1).stderr
    assert not (tmp_path / "plan.csv").exists()


def test_strategy_is_selected_by_name(run_plan):
    assert parse_summary(run_plan(HEADER + ROWS, "--strategy=single_axis"))["size"] == "140"
    assert "expected one of" in run_plan(HEADER + ROWS, "--strategy=best", status=1).stderr


def test_distinguishes_infeasible_from_budget_exhausted(run_plan):
    assert parse_summary(run_plan(OPTIMUM_ABOVE_BOUND)) == {"blocks": "8", "bound": "4", "size": "5", "optimal": "yes"}
    assert "they need at least 5" in run_plan(OPTIMUM_ABOVE_BOUND, "--capacity=4", status=1).stderr
    assert "one may exist" in run_plan(OPTIMUM_ABOVE_BOUND, "--capacity=4", "--steps=0", status=1).stderr
    run_plan(OPTIMUM_ABOVE_BOUND, "--capacity=1KiB")


@pytest.mark.parametrize("rows", [0, 1])
def test_names_are_escaped_in_svg(run_plan, tmp_path, rows):
    row = b'"' + MARKUP.replace('"', '""').encode() + b'\xff\x01",0,1,4\n'
    run_plan(HEADER.encode() + row * rows, "--svg=plan.svg")
    titles = [element.text for element in ET.parse(tmp_path / "plan.svg").findall(".//{*}rect/{*}title")]
    assert titles == [MARKUP + "\ufffd\\x01: 4 bytes at 0, steps [0, 1)"] * rows


def test_names_are_escaped_in_html(run_cli, write_model, tmp_path):
    model = onnx.load_from_string(POWER)
    for node in model.graph.node:
        node.name = MARKUP
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = model.graph.node[1].input[1] = MARKUP
    path = write_model(model.SerializeToString())
    assert "--shape" in run_cli("inspect", path, "--html=page.html", status=1).stderr
    run_cli("inspect", path, "--html=page.html", "--shape=8,8")

    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert "svg" in tags and "script" not in tags
    assert texts.count(MARKUP) >= 3
