"""Run the notebooks (all, or those named) at quick scale on real data, and store their outputs in place."""

import base64
import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat

import peftlab
from peftlab.files import write_atomically
from peftlab.workbook import headless
from peftlab.workbook.book_widgets import in_256_colours

peftlab.load_task("sst2")  # stop now, rather than store figures of synthetic data

for path in headless.find_notebooks(sys.argv[1:]):
    with tempfile.TemporaryDirectory() as scratch:
        # By default nothing is reused, so the time printed is a first run's.
        os.environ["PEFTLAB_CACHE"] = os.environ.get("PEFTLAB_TEST_CACHE", scratch)
        started = time.perf_counter()
        headless.run_notebook(path, Path(scratch), {"scale": "quick", "out_dir": scratch})
        notebook = nbformat.read(Path(scratch, path.name), as_version=4)
    del notebook.metadata["peftlab"]
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    for number, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for counted in (cell, *cell.outputs):
            if "execution_count" in counted:
                counted.execution_count = number
        for data in (output.data for output in cell.outputs if "image/png" in output.get("data", {})):
            # This keeps a notebook under the megabyte that renders quickly on GitHub.
            data["image/png"] = base64.b64encode(in_256_colours(base64.b64decode(data["image/png"]))).decode()
    write_atomically(path, nbformat.writes(notebook) + "\n")
    print(f"{path.name}: {time.perf_counter() - started:.0f} s", flush=True)
