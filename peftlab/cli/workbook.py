"""The commands for notebooks, studies and their results."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from peftlab.cli.flags import AsJson, Device, Overwrite, Precision, Scale, Store, given, pairs, report
from peftlab.progress import note


def run(
    notebooks: Annotated[list[str] | None, Argument(help="Numbers, names or paths. Default: all.")] = None,
    scale: Scale = None,
    out: Annotated[Path, Option(help="For the executed notebooks, their HTML and their figures.")] = Path("out"),
    parameters: Annotated[list[str] | None, Option("-p", metavar="NAME VALUE", help="A notebook parameter.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, cuda, cuda:N or mps.")] = None,
    precision: Annotated[str | None, Option(help="auto, fp32, bf16 or fp16.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run notebooks without a browser."""
    from peftlab.workbook import headless

    chosen = pairs(parameters) | given(scale=scale, device=device, precision=precision)
    planned = {path: headless.parameters_for(path, out, chosen) for path in headless.find_notebooks(notebooks or [])}
    done = []
    for path, values in planned.items():
        note(f"Running {path.stem}")
        started = time.perf_counter()
        try:
            headless.run_notebook(path, out, values)
        except headless.NotebookFailed as failure:
            note(str(failure))
            raise typer.Exit(1) from None
        done.append({"notebook": str(out / path.name), "seconds": round(time.perf_counter() - started)})
    report(as_json, done, "\n".join(f"{row['notebook']} ({row['seconds']} s)" for row in done))


def init(
    folder: Annotated[Path, Argument(help="Where your copies go.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    source: Annotated[str, Option(help="Where the copies install peftlab from, as on Colab: git+URL or a wheel.")] = "",
) -> None:
    """Copy the notebooks out of the package."""
    from peftlab.workbook.copies import copy_notebooks

    paths = [str(path) for path in copy_notebooks(folder, overwrite, source)]
    report(as_json, paths, f"Copied {len(paths)} notebooks. Open them with: jupyter lab {folder}")


def book(out: Annotated[Path, Option(help="The folder to write.")] = Path("out/book"), as_json: AsJson = False) -> None:
    """Write the notebooks, with their stored outputs, as linked pages to read in a browser."""
    from peftlab.workbook.book import write_book

    paths = [str(path) for path in write_book(out)]
    report(as_json, paths, f"Open {paths[0]}")


def study(
    name: Annotated[str, Argument(help="adapterfusion, compacter, unipelt or adamix; docs/studies.md has the others.")],
    scale: Annotated[str, Option(help="smoke, quick, gpu, reference or paper.")] = "quick",
    store: Store = None,
    workers: Annotated[int | None, Option(help="Start a local Dask cluster with this many workers.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Join this Dask cluster.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and a time estimate.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a paper's grid, reusing finished runs. Exits with 1 if any run fails."""
    from peftlab import studies

    where = given(store=store, workers=workers, scheduler=scheduler, device=device, precision=precision)
    done = studies.run_study(f"{name}-{scale}", studies.grid(name, scale), dry_run=dry_run, **where)
    summary = {key: getattr(done, key) for key in ("planned", "reused", "ran", "failed", "errors")}
    text = "{planned} planned: {reused} reused, {ran} ran, {failed} failed.".format(**summary)
    if dry_run:
        seconds = float(done.plan["estimated_seconds"].sum())
        summary |= {"estimated_seconds": round(seconds), "runs": done.plan.to_dict("records")}
        totals = {
            "runs": ("id", "size"),
            "finished": ("finished", "sum"),
            "seconds": ("estimated_seconds", "sum"),
        }
        plan = done.plan.groupby(["task", "train_size", "label"], sort=False).agg(**totals).round().astype(int)
        left = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
        text = f"{plan.to_string()}\n{done.planned} planned, {done.reused} finished. About {left} left here."
    report(as_json, summary, text)
    if done.failed:
        raise typer.Exit(1)


def claims(
    name: Annotated[str | None, Argument(help="A paper. Default: all four.")] = None,
    store: Store = None,
    scale: Scale = None,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each of the papers' claims, from stored runs."""
    from peftlab import results

    rows = json.loads(results.claims(name, scale=scale, store=store).to_json(orient="records"))
    lines = []
    for row in rows:
        lines += [
            f"{row['paper']}: {row['claim']}: {row['verdict'].upper()}",
            f"  {row['unit']}: "
            + ("none published" if row["published"] is None else f"published {row['published']:+.2f}"),
        ]
        if row["effect"] is not None:
            interval = "" if row["low"] is None else f" [{row['low']:+.2f}, {row['high']:+.2f}]"
            lines[-1] += f", ours {row['effect']:+.2f}{interval} ({row['runs']})"
    report(as_json, rows, "\n".join(lines))


def figures(
    out: Annotated[Path, Option(help="The folder to draw into.")] = Path("figures"),
    format: Annotated[str, Option(help="png, pdf or svg.")] = "png",
    store: Store = None,
    scale: Scale = None,
    as_json: AsJson = False,
) -> None:
    """Redraw every figure from stored runs, with no model and no network."""
    from peftlab import plots

    paths = [str(path) for path in plots.redraw(out, scale=scale, store=store, format=format)]
    report(as_json, paths, "\n".join(paths))
