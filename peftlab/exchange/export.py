"""The `export` function, which writes a run, saved or in memory, in another library's format."""

import json
import tempfile
from pathlib import Path

from peftlab.errors import unknown
from peftlab.exchange import to_adapters, to_peft, to_transformers
from peftlab.exchange.common import refusal, write_json
from peftlab.files import PathLike, atomic_folder, check_folder, newest, refuse_newer
from peftlab.training.inference import merge
from peftlab.training.load import load
from peftlab.training.run import Run

WRITERS = {"peft": to_peft.write, "adapters": to_adapters.write, "transformers": to_transformers.write}
TASK, FORMAT = "peftlab_task.json", 1
README = """# {method} for `{library}`

`{task}` has the task's columns and labels, and the length to which training cut its texts.

```python
folder = "."  # this folder
{code}
```
"""


def export(
    run: Run | PathLike, to: str, out: PathLike, *, overwrite: bool = False, backbone: PathLike | None = None
) -> Path:
    """Write `run`, or the run saved in a folder, for "peft", "adapters" or "transformers". AdaMix is merged first.

    A run that the format cannot express raises an error. `overwrite` replaces an earlier export, and nothing else.
    """
    if to not in WRITERS:
        raise unknown("library", to, WRITERS)
    out = Path(out)
    check_folder(out, _earlier_files(out), "export", overwrite)
    refuse_newer(newest(out, TASK), FORMAT)
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(run, Run):  # The run is saved and reloaded, since its frozen weights may be held in 16 bits.
            run.save(Path(scratch, "run"))
            run = Path(scratch, "run")
        merged = merge(load(run, backbone=backbone, device="cpu", precision="fp32"))
    if merged.model.peftlab.backbone.tuned and to != "transformers":
        raise refusal(merged, to, "multi-task training changed its backbone, which that format does not hold")
    if merged.codec.recipe.template:
        raise refusal(merged, to, "it reads its classes through a template, which that format does not hold")
    with atomic_folder(out) as folder:
        code = WRITERS[to](merged, folder)
        about = merged.info.model_dump(include={"name", "kind", "text_columns", "labels"})
        reading = {"max_length": merged.codec.max_length, "text_format": merged.codec.recipe.text_format}
        page = README.format(method=merged.model.peftlab.name, library=to, task=TASK, code=code)
        (folder / "README.md").write_text(page, encoding="utf-8")
        files = sorted([TASK, *(path.name for path in folder.iterdir())])
        write_json(folder / TASK, {"format": FORMAT, **about, **reading, "files": files})
    return out


def _earlier_files(out: Path) -> set[str]:
    try:
        return set(json.loads(newest(out, TASK).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()
