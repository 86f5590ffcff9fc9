"""The notebooks' cells, run in this process to spare each command its start-up. `make notebooks` uses a kernel."""

import json
import re
import shlex
from types import SimpleNamespace

import matplotlib
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from helpers import ROOT, train, umauc

NOTEBOOKS = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "notebooks").glob("*.ipynb"))}
OUTCOMES = {
    "method_tour": "assert hidden[-1] > 0.9 and abs(seen[-1] - 0.5 - gap * (hidden[-1] - 0.5)) < 0.03",
    "sweep_to_tables": "assert list(table['seeds']) == [2, 2, 2, 2]",
    "your_own_data": "assert json.loads(Path('evaluation/evaluation.json').read_text())['auc'] > 0.85",
}


def code_cells(name):
    return [cell for cell in NOTEBOOKS[name]["cells"] if cell["cell_type"] == "code"]


@pytest.mark.release
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs(name):
    def system(line):
        program, *arguments = shlex.split(line.format(**names).partition(" | ")[0])
        result = umauc(*arguments) if program.endswith("umauc") else train(*arguments[2:])
        assert result.code == 0, result.text

    matplotlib.use("agg")
    names = {"get_ipython": lambda: SimpleNamespace(system=system)}
    for source in [*("".join(cell["source"]) for cell in code_cells(name)), OUTCOMES[name]]:
        exec(TransformerManager().transform_cell(source), names)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_stored_with_its_outputs(name):
    cells = code_cells(name)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", ()) for cell in cells for output in cell["outputs"])
    assert not re.search(r"Error:|Traceback|/home/|/tmp/", json.dumps(cells))
