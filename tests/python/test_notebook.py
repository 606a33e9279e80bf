"""The example notebook runs in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples/sharpness.ipynb"


def test_the_notebook_compares_a_function_with_a_served_model(server, home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url())
    notebook = NotebookClient(nbformat.read(NOTEBOOK, as_version=4), resources={"metadata": {"path": home}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {output.output_type for output in outputs} == {"execute_result"}  # No progress, and no warning.
    table = outputs[-1].data["text/html"]
    assert "<table" in table and table.index("edge_energy") < table.index("gpt-6-luna")
    assert (len(server.bought), (home / "sharpness.html").exists()) == (24, True)
