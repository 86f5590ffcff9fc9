import json
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from helpers import ROOT

# A failed `!command` raises nothing, so each notebook is judged by what it leaves.
OUTCOMES = {
    "method_tour": "assert hidden[-1] > 0.9 and abs(seen[-1] - 0.5 - gap * (hidden[-1] - 0.5)) < 0.03",
    "sweep_to_tables": "assert table['seeds'].sum() == 4",
    "your_own_data": "assert json.loads(Path('evaluation/evaluation.json').read_text())['auc'] > 0.85",
}


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(OUTCOMES[path.stem]))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": Path.cwd()}}).execute()
    assert "Error:" not in json.dumps(notebook.cells)
    nbformat.write(notebook, "executed.ipynb")
