"""The example notebook must run, draw its plot and list its clients."""

from pathlib import Path

import nbclient
import nbformat

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_latency_notebook():
    notebook = nbformat.read(EXAMPLES / "latency.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": EXAMPLES}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown)
    assert "p99_ms" in shown[-1]["text/plain"]
