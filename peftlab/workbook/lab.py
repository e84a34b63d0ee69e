"""What a notebook needs around its lesson."""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from peftlab.errors import DataUnavailable
from peftlab.files import PathLike, write_atomically
from peftlab.methods.registry import METHODS, resolve
from peftlab.plots.theme import describe, png, stamp
from peftlab.results.runs import Results
from peftlab.studies.cached import train_or_reuse
from peftlab.studies.contest import Contest, compare
from peftlab.studies.scales import SMOKE_CONTEST, STAND_INS, scale_named, with_rates_times
from peftlab.tasks.load import load_task
from peftlab.training.device import choose_device
from peftlab.training.plan import make_plan
from peftlab.training.run import Run
from peftlab.widgets.explorer import Explorer, Launcher
from peftlab.widgets.upload import Upload
from peftlab.workbook.exercises import feedback


def plain(text: str) -> str:
    """`text` with nothing in it that Markdown, HTML or MathJax would act on."""
    return re.sub(r"[\\`*_\[\]<>&$]", lambda mark: "\\$" if mark[0] == "$" else f"&#{ord(mark[0])};", text)


class Lab:
    """A notebook's scale, device and output folder. `name` is the notebook's, such as "03_unipelt".

    The scale defaults to $PEFTLAB_SCALE, else to "gpu" on CUDA and "quick" elsewhere.
    `lr_factor` multiplies every learning rate.
    """

    def __init__(
        self,
        name: str,
        *,
        scale: str | None = None,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        backbone: str | None = None,
        lr_factor: float = 1.0,
        out_dir: PathLike = "out",
    ) -> None:
        self.device = str(choose_device(device))
        automatic = "gpu" if self.device.startswith("cuda") else "quick"
        self._scale = scale_named(scale or os.environ.get("PEFTLAB_SCALE") or automatic)
        self.scale, self.seed, self.lr_factor = self._scale.name, seed, lr_factor
        self.backbone = backbone or self._scale.backbone_for(name.partition("_")[2])
        self._overrides = {"seed": seed} | ({} if precision == "auto" else {"precision": precision})
        self.folder = Path(out_dir, name)
        self._synthetic = self.scale == "smoke"
        self._tasks: dict[str, str] = {}
        self._numbers: dict[str, dict[str, float]] = {}

    def task(self, name: str) -> str:
        """`name` if its rows can be had. Otherwise, with a notice, the built-in task most like it."""
        if name not in self._tasks and not self._synthetic:
            try:
                self._tasks[name] = load_task(name).name
            except DataUnavailable:
                self._synthetic = True
                self.say(
                    f"> **Synthetic data.** `{name}` is neither under `$PEFTLAB_DATA` nor reachable on the Hub, so "
                    "built-in tasks stand in. The live figures are marked *synthetic* and say nothing about real text."
                )
        return self._tasks.get(name) or STAND_INS.get(name, name)

    def train(self, method: Any, task: str, **settings: Any) -> Run:
        """`peftlab.train` with this scale's backbone, sizes and learning rate. A finished run is reused."""
        name, _ = resolve(method, {})
        settings = self._scale.settings(name, self.backbone) | self._overrides | settings
        settings.setdefault("lr", METHODS[name].lr)
        plan = make_plan(method, self.task(task), **with_rates_times(self.lr_factor, settings))
        if self.scale == "paper":
            self.say(f"Training {plan.method} on {len(plan.task.train):,} rows for {plan.recipe.epochs} epochs.")
        with self._notices(plan.task.name):
            return train_or_reuse(plan, self.device)

    def compare(self, methods: Any, task: Any, **settings: Any) -> Contest:
        """`peftlab.compare` with this notebook's backbone, seed and device. At smoke scale it is cut short."""
        short = SMOKE_CONTEST if self.scale == "smoke" else {}
        settings = {"backbone": self.backbone, "device": self.device, **self._overrides, **settings, **short}
        settings["lr_factors"] = [factor * self.lr_factor for factor in settings.get("lr_factors", [1])]
        with self._notices("Note"):
            return compare(methods, task, **settings)

    def upload(self) -> Upload:
        """A button that saves a file of the reader's in this notebook's folder. Its `path` is then that file's."""
        return Upload(self.folder / "uploads")

    @contextmanager
    def _notices(self, title: str) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
        if caught:
            self.say(f"*{plain(title + ': ' + ' '.join(dict.fromkeys(str(note.message) for note in caught)))}*")

    def show(self, figure: Figure, name: str, source: Any = None) -> None:
        """Display a figure and save it. `source` says where its numbers come from: runs, or a sentence."""
        if source is not None:
            stamp(figure, self.caption(source))
        picture = png(figure)
        write_atomically(self.folder / f"{name}.png", picture)
        display(Image(picture, metadata={"alt": describe(figure)}))  # Colab's IPython has no argument alt

    @staticmethod
    def caption(source: Any) -> str:
        if isinstance(source, str):
            return source
        return (
            source if isinstance(source, Results) else Results([source] if isinstance(source, Run) else source)
        ).caption

    def explore(self, draw: Callable[..., Figure], source: Any = None, /, **controls: Any) -> Explorer:
        """An `Explorer` with `source` under its figures. At smoke scale it tests its own controls."""

        explorer = Explorer(self._stamped(draw, source), **controls)
        if self.scale == "smoke":
            explorer.try_every_control()
        return explorer

    def launch(self, draw: Callable[..., Figure], source: Any = None, /, **controls: Any) -> Launcher:
        """A `Launcher`, for a `draw` that trains. At smoke scale it presses its own button once."""
        launcher = Launcher(self._stamped(draw, source), **controls)
        if self.scale == "smoke":
            launcher.press()
        return launcher

    def _stamped(self, draw: Callable[..., Figure], source: Any) -> Callable[..., Figure]:
        @wraps(draw)
        def stamped(**values: Any) -> Figure:
            return draw(**values) if source is None else stamp(draw(**values), self.caption(source))

        return stamped

    @staticmethod
    def say(markdown: str) -> None:
        """Show prose whose numbers were computed."""
        display(Markdown(markdown))

    @staticmethod
    def table(rows: Any) -> None:
        """Show a DataFrame whose cells may hold anyone's text, in full and without its index."""
        page = rows.map(lambda cell: cell[:300] if isinstance(cell, str) else cell).to_html(
            index=False, float_format="{:,.2f}".format, na_rep="", justify="left", border=0
        )
        # MathJax does not look for a formula's end beyond a tag.
        display(HTML(page.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")))

    def check(self, answer: Any, expected: Any, hint: str) -> None:
        """Tell the reader whether an exercise's answer is right. A wrong or missing one stops nothing."""
        self.say(feedback(answer, expected, hint))

    def record(self, numbers: Mapping[str, float] | Results, tolerance: float = 0.0) -> None:
        """Keep key numbers, or runs' scores, in numbers.json. A regression is a move beyond `tolerance`."""
        if isinstance(numbers, Results):
            numbers = {f"{row.label} on {row.task}": row.score for row in numbers.table().itertuples()}
        self._numbers |= {name: {"value": round(float(v), 4), "tolerance": tolerance} for name, v in numbers.items()}
        write_atomically(self.folder / "numbers.json", json.dumps(self._numbers, indent=1))

    def __repr__(self) -> str:
        return f"Scale {self.scale}: {self.backbone} on {self.device}, seed {self.seed}"
