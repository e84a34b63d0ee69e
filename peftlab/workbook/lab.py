"""The `Lab`, through which a notebook trains models and shows and saves its results."""

import json
import os
import re
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from peftlab.backbones.outputs import Batch
from peftlab.errors import DataUnavailable, PeftlabError
from peftlab.files import PathLike, write_atomically
from peftlab.methods.registry import METHODS, resolve
from peftlab.papers.paper import all_papers
from peftlab.plots.tables import as_html
from peftlab.plots.theme import describe, png, stamp
from peftlab.results.names import label_of
from peftlab.results.record import Record
from peftlab.results.runs import Results
from peftlab.studies.cached import all_finished, records_of, saved_in, train_or_reuse
from peftlab.studies.contest import Contest, compare
from peftlab.studies.estimate import BudgetTooSmall
from peftlab.studies.scales import SMOKE_CONTEST, STAND_INS, scale_named, with_rates_times
from peftlab.tasks.load import load_task
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.device import choose_device
from peftlab.training.plan import Plan, make_plan
from peftlab.training.run import Run
from peftlab.widgets.explorer import Explorer, Launcher
from peftlab.widgets.upload import Upload
from peftlab.workbook.exercises import feedback
from peftlab.workbook.own_loop import frozen_model_and_batches

# Each output folder's key numbers are kept here, so that running a notebook's set-up cell again forgets none.
_NUMBERS: dict[Path, dict[str, dict[str, float]]] = {}


def plain(text: str) -> str:
    """Escape `text`, so that Markdown, HTML and MathJax show it literally."""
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
        on_t5 = any(paper.on_t5 and paper.name == name.partition("_")[2] for paper in all_papers())
        self.backbone = backbone or (self._scale.t5 if on_t5 else self._scale.backbone)
        self._overrides = {"seed": seed} | ({} if precision == "auto" else {"precision": precision})
        self.folder = Path(out_dir, name)
        self._synthetic = self._scale.synthetic
        self._tasks: dict[str, str] = {}
        self._notices_given: dict[str, str] = {}
        self._asked: dict[str, tuple[Any, str, dict[str, Any]]] = {}  # These are the arguments of `train`, by run id.
        self._numbers = _NUMBERS.setdefault(self.folder.resolve(), {})

    def task(self, name: str) -> str:
        """Return `name` if its data is available. Otherwise show a notice and return the most similar built-in task."""
        if name in self._notices_given:  # The cell runs again, which has cleared the notice that it showed.
            self.say(self._notices_given[name])
        return self._task(name)

    def _task(self, name: str) -> str:
        if name not in self._tasks and not self._synthetic:
            try:
                self._tasks[name] = load_task(name).name
            except DataUnavailable as error:
                self._synthetic = True
                self._notices_given[name] = (
                    f"> **Synthetic data.** `{name}` is neither under `$PEFTLAB_DATA` nor reachable on the Hub, so "
                    "built-in tasks stand in. The live figures are marked *synthetic* and say nothing about real text."
                    f"\n>\n> {plain(str(error).splitlines()[0])}"
                )
                self.say(self._notices_given[name])
        return self._tasks.get(name) or STAND_INS.get(name, name)

    def train(self, method: Any, task: str, **settings: Any) -> Run:
        """Call `peftlab.train` with this scale's backbone, sizes and learning rate. A finished run is reused."""
        plan = self._plan(method, task, settings)
        self._asked[plan.id] = method, task, settings
        if self.scale == "paper":
            self.say(f"Training {plan.method} on {len(plan.task.train):,} rows for {plan.recipe.epochs} epochs.")
        with self._notices(plan.task.name):
            return train_or_reuse(plan, self.device)

    def over_seeds(self, runs: Iterable[Run] | Mapping[str, Run]) -> Results:
        """Return runs from `train` as `Results`. The gpu scale repeats each with more seeds, which train together."""
        listed = runs.items() if isinstance(runs, Mapping) else [(label_of(r.record.settings), r) for r in runs]
        groups: dict[str, list[Record]] = {}
        with self._notices("Note"):
            warnings.simplefilter("ignore", TruncationNotice)  # The first seed has already given this warning.
            for label, run in listed:
                groups.setdefault(label, []).extend([run.record, *self._train_repeats(run)[1]])
        return Results(groups)

    def _plan(self, method: Any, task: str, settings: dict[str, Any]) -> Plan:
        name, _ = resolve(method, {})
        settings = self._scale.settings(name, self.backbone) | self._overrides | settings
        settings.setdefault("lr", METHODS[name].lr)
        return make_plan(method, self._task(task), **with_rates_times(self.lr_factor, settings))

    def _train_repeats(self, run: Run) -> tuple[list[Plan], list[Record]]:
        """Repeat the run with each further seed, and return the plans and their records.

        The adapters that Fusion mixes are repeated too, so that the runs of one seed see the same rows.
        """
        if run.record.id not in self._asked:
            raise PeftlabError("over_seeds repeats what this Lab has trained. Pass runs that lab.train returned.")
        method, task, settings = self._asked[run.record.id]
        changes: list[dict[str, Any]] = [
            {"seed": run.record.settings["seed"] + k} for k in range(1, self._scale.live_seeds)
        ]
        pool = settings.get("adapters")
        for name, source in pool.items() if changes and isinstance(pool, Mapping) else ():
            if isinstance(source, Run) and source.record.id in self._asked:
                for change, plan in zip(changes, self._train_repeats(source)[0], strict=True):
                    change.setdefault("adapters", dict(settings["adapters"]))[name] = saved_in(plan)
        plans = [self._plan(method, task, settings | change) for change in changes]
        return plans, all_finished(records_of(plans, self.device, None))

    def frozen_model_and_batches(
        self, task: str, *, rows: int = 1000, steps: int = 80, batch_size: int = 16, test_rows: int = 400
    ) -> tuple[Any, list[Batch], Batch]:
        """Return a frozen MiniLM with a new head, a batch for each step, and one batch of test rows.

        They are for a loop that the reader writes, on the CPU. The batches are drawn from `rows` training rows.
        At smoke scale there are only a few.
        """
        steps, test_rows = (min(steps, 4), 32) if self.scale == "smoke" else (steps, test_rows)
        data = load_task(self._task(task), train_size=rows, test_size=test_rows, seed=self.seed)
        return frozen_model_and_batches(data, steps, batch_size, self.seed)

    def compare(self, methods: Any, task: Any, **settings: Any) -> Contest:
        """Call `peftlab.compare` with this notebook's backbone, seed and device. At smoke scale it is cut short.

        A slow machine may take up to three times the minutes, so that a lesson does not stop there.
        """
        short = SMOKE_CONTEST if self.scale == "smoke" else {}
        settings = {"backbone": self.backbone, "device": self.device, **self._overrides, **settings, **short}
        settings["lr_factors"] = [factor * self.lr_factor for factor in settings.get("lr_factors", [1])]
        with self._notices("Note"):
            try:
                return compare(methods, task, **settings)
            except BudgetTooSmall as needed:
                if needed.factor > 3:
                    raise
                self.say(f"*Here the shortest useful comparison takes about {needed.factor:.1f} times those minutes.*")
                settings["max_steps"] = needed.steps
                return compare(methods, task, **settings)

    def upload(self) -> Upload:
        """Return a button that saves a reader's file in this notebook's folder. Its `path` then names that file."""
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
        # In Colab's IPython, `Image` has no argument `alt`.
        if hasattr(figure, "cells"):  # A table is shown as text, which can be searched, copied and read aloud.
            return display(HTML(as_html(figure)))
        display(Image(picture, metadata={"alt": describe(figure)}))

    @staticmethod
    def caption(source: Any) -> str:
        if isinstance(source, str):
            return source
        return (
            source if isinstance(source, Results) else Results([source] if isinstance(source, Run) else source)
        ).caption

    def explore(self, draw: Callable[..., Figure], source: Any = None, /, **controls: Any) -> Explorer:
        """Return an `Explorer` with `source` as its figures' caption. At smoke scale it tests its own controls."""

        explorer = Explorer(self._stamped(draw, source), **controls)
        if self.scale == "smoke":
            explorer.try_every_control()
        return explorer

    def launch(self, draw: Callable[..., Figure], source: Any = None, /, **controls: Any) -> Launcher:
        """Return a `Launcher`, for a `draw` that trains. At smoke scale it presses its own button once."""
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
        """Show Markdown text, such as prose with computed numbers in it."""
        display(Markdown(markdown))

    @staticmethod
    def table(rows: Any) -> None:
        """Show all rows of a DataFrame, without its index. Its cells may hold untrusted text."""
        page = rows.map(lambda cell: cell[:300] if isinstance(cell, str) else cell).to_html(
            index=False, float_format="{:,.2f}".format, na_rep="", justify="left", border=0
        )
        # MathJax does not look for a formula's end beyond a tag, so a tag around each delimiter disables it.
        display(HTML(page.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")))

    def check(self, answer: Any, expected: Any, hint: str) -> None:
        """Tell the reader whether an exercise's answer is right. A wrong or missing one stops nothing."""
        self.say(feedback(answer, expected, hint).markdown)

    def record(self, numbers: Mapping[str, float] | Results, tolerance: float = 0.0) -> None:
        """Save key numbers, or runs' scores, in numbers.json. A change beyond `tolerance` counts as a regression."""
        if isinstance(numbers, Results):
            scores = numbers.table().groupby(["label", "task"], sort=False)["score"].mean()
            numbers = {" on ".join(names): score for names, score in scores.items()}
        self._numbers |= {name: {"value": round(float(v), 4), "tolerance": tolerance} for name, v in numbers.items()}
        write_atomically(self.folder / "numbers.json", json.dumps(self._numbers, indent=1))
        if collected := os.environ.get("PEFTLAB_NUMBERS"):  # `peftlab run` reads them from there.
            write_atomically(Path(collected), json.dumps(dict(ChainMap(*_NUMBERS.values()))))

    def __repr__(self) -> str:
        return f"Scale {self.scale}: {self.backbone} on {self.device}, seed {self.seed}"
