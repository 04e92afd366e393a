import csv
import io

import pytest
from markdown_it import MarkdownIt

from clearway.evaluation.comparison import comparison_files
from clearway.evaluation.pages import Table
from clearway.evaluation.table_formats import as_latex, as_markdown
from evaluation.samples import psnr_of, scores, write_pairs

NAMES = ["a|b \\| `c`", "<b>x</b> &amp; *y* _z_", "[link](x) ![i](y)", "~~$1$~~ #", "=1+1"]


def read_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def test_names_stay_text_in_markdown():
    table = Table(NAMES[1], NAMES[:1] * 2, [[name, "+1.0 [0.5, 2.0]"] for name in NAMES])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown([table]))
    cells = [[(t.type, t.content) for t in each.children] for each in tokens if each.children]
    written = [table.title, *table.header, *(cell for row in table.rows for cell in row)]
    assert cells == [[("text", text)] for text in written]


def test_names_stay_text_in_latex():
    rows = [["[1] a_b & 5%", "1 ± 2"], ["*\\input{x}\n<y>--", "-1"]]
    lines = as_latex([Table("set_1 #2", ["Model", "$x$"], rows)]).splitlines()
    assert r"\caption{set\_1 \#2}" in lines
    assert r"Model & \$x\$ \\" in lines
    assert r"{}[1] a\_b \& 5\% & 1 $\pm$ 2 \\" in lines
    assert r"{}*\textbackslash input\{x\} \textless{}y\textgreater{}-{}- & -1 \\" in lines


def test_a_report_has_its_tables_in_each_format(tmp_path):
    pairs = write_pairs(tmp_path / "pairs")
    scores("--pairs", pairs, "--results", f"@my_net={pairs}/clear", "--report", tmp_path)
    untouched, mine = read_csv((tmp_path / "tables.csv").read_bytes())
    assert (untouched["model"], mine["model"]) == ("input", "'@my_net")
    assert float(mine["psnr_gain_low"]) == pytest.approx(100 - psnr_of(40))
    assert r"| @my\_net | 100.00 [100.00, 100.00] |" in (tmp_path / "tables.md").read_text()
    assert r"@my\_net & 100.00 [100.00, 100.00] &" in (tmp_path / "tables.tex").read_text()


def test_an_experiment_has_its_table_in_each_format():
    row = {"psnr": 21.0, "ssim": 0.5, "psnr_by_seed": [20, 21, 22], "psnr_by_darkness": [23, 19]}
    table = {"count": 4, "darkness": [[0, 0.4], [0.5, 1]], "rows": [{"model": "no_gan", **row}]}
    files = comparison_files("t", {"sets": {"roads": table}})
    (record,) = read_csv(files["t.csv"])
    assert [record[key] for key in ("set", "psnr_stdev", "psnr_darkness_2")] == [
        "roads",
        "1.0",
        "19",
    ]
    assert r"| no\_gan | 21.00 ± 1.00 | 0.500 | 23.00 " in files["t.md"].decode()
    assert r"no\_gan & 21.00 $\pm$ 1.00 & 0.500 & 23.00 & 19.00 \\" in files["t.tex"].decode()
