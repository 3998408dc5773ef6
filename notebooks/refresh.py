"""Run the notebooks and store their outputs: python notebooks/refresh.py [notebook ...]"""

import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def with_palette(png):
    smaller = io.BytesIO()
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(
        smaller, "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


def is_kept(output):
    """A slider is dead without its kernel, and a finished progress bar leaves a blank line."""
    return (
        WIDGET not in output.get("data", {})
        and not output.get("text", "").isspace()
    )


def refresh(path):
    notebook = nbformat.read(path, as_version=4)
    options = {
        "record_timing": False,
        "store_widget_state": False,
        "coalesce_streams": True,
    }
    NotebookClient(
        notebook,
        timeout=120,
        resources={"metadata": {"path": FOLDER}},
        **options,
    ).execute()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = list(filter(is_kept, cell.outputs))
        for data in (
            output["data"]
            for output in cell.outputs
            if "image/png" in output.get("data", {})
        ):
            data.pop(
                "text/html", None
            )  # a slider's second copy of its picture
            data["image/png"] = with_palette(data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("*.ipynb")):
        refresh(path)
