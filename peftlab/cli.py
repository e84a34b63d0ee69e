"""The `peftlab` command. Each command imports what it needs, so that `--help` is instant."""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import peftlab
from peftlab.errors import PeftlabError
from peftlab.progress import note

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, help=peftlab.__doc__)

BERT = "google-bert/bert-base-uncased"
AsJson = Annotated[bool, Option("--json", help="Print one JSON value.")]
Method = Annotated[str, Argument(help="Such as lora, pfeiffer, compacter, unipelt or adamix.")]
Backbone = Annotated[str, Option(help="A Hub id or a folder.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other option; repeatable.")]
Scale = Annotated[str | None, Option(help="smoke, quick, gpu, reference or paper.")]
Store = Annotated[Path | None, Option(help="Your own store of runs.")]


@app.command()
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

    given = _pairs(parameters) | _given(scale=scale, device=device, precision=precision)
    planned = {path: headless.parameters_for(path, out, given) for path in headless.find_notebooks(notebooks or [])}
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
    _print(as_json, done, "\n".join(f"{row['notebook']} ({row['seconds']} s)" for row in done))


@app.command()
def train(
    method: Method,
    task: Annotated[str, Argument(help="Such as sst2, mrpc or toy-sentiment.")],
    backbone: Backbone = BERT,
    train_size: Annotated[int | None, Option(help="Training rows. Default: all.")] = None,
    epochs: Annotated[int | None, Option(help="Default: by the number of rows.")] = None,
    lr: Annotated[float | None, Option(help="Default: the method's own.")] = None,
    seed: int = 0,
    settings: Settings = None,
    out: Annotated[Path | None, Option(help="Save the run in this folder.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run already saved there.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    plain: Annotated[bool, Option("--plain", help="Turn every speed trick off.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train one method on one task and score it."""
    from peftlab.checkpoint import check_destination

    if out:
        check_destination(out, overwrite)
    flags = _given(backbone=backbone, seed=seed, device=device, precision=precision, fast=not plain)
    flags |= _given(train_size=train_size, epochs=epochs, lr=lr)
    trained = peftlab.train(method, task, **flags, **_options(settings, taken=[*flags, "progress", "callbacks"]))
    if out:
        trained.save(out, overwrite=overwrite)
    r = trained.record
    lines = [
        f"{method} on {task} ({r.data_source} data): {r.metric} {r.score:.2f} on {r.rows['test']:,} test rows, "
        f"in {r.seconds:.0f} s. One answer for every row scores {r.constant_score:.2f}."
    ]
    lines += ["This run does not beat that."] * (r.score <= r.constant_score) + [f"Saved in {out}."] * bool(out)
    _print(as_json, r.model_dump(exclude={"curve", "labels", "predictions", "probes"}), "\n".join(lines))


@app.command()
def predict(
    folder: Annotated[Path, Argument(help="A saved run.")],
    file: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines or Parquet, or .txt with a text on each line.")],
    backbone: Annotated[str | None, Option(help="Where the run's backbone is, if it has moved.")] = None,
    device: Device = "auto",
    precision: Annotated[str | None, Option(help="Default: as in training.")] = None,
    as_json: AsJson = False,
) -> None:
    """Apply a saved run to new rows."""
    from peftlab.tasks.inputs import read_table

    table = read_table(file)
    if clash := {"prediction", "probabilities"} & set(table.columns):
        raise PeftlabError(f"{file.name} already has a column {clash.pop()!r}. Rename it.")
    saved = peftlab.load(folder, backbone=backbone, device=device, precision=precision)
    table = table.assign(prediction=saved.predict(table))
    rows = json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))
    if saved.info.labels and as_json:
        for row, probabilities in zip(rows, saved.probabilities(table).to_dict("records"), strict=True):
            row["probabilities"] = probabilities
    _print(as_json, rows, "\n".join(str(row["prediction"]) for row in rows))


@app.command()
def count(method: Method, backbone: Backbone = BERT, settings: Settings = None, as_json: AsJson = False) -> None:
    """Count a method's parameters, without the task head, from the backbone's config alone."""
    sizes = peftlab.count(method, backbone, **_options(settings, taken=[]))
    _print(
        as_json,
        sizes,
        "{trained:,} trained, {stored:,} stored: {percent:.3f}% of {backbone:,}".format(**sizes),
    )


@app.command()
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

    where = _given(store=store, workers=workers, scheduler=scheduler, device=device, precision=precision)
    report = studies.run_study(f"{name}-{scale}", studies.grid(name, scale), dry_run=dry_run, **where)
    summary = {key: getattr(report, key) for key in ("planned", "reused", "ran", "failed", "errors")}
    text = "{planned} planned: {reused} reused, {ran} ran, {failed} failed.".format(**summary)
    if dry_run:
        seconds = float(report.plan["estimated_seconds"].sum())
        summary |= {"estimated_seconds": round(seconds), "runs": report.plan.to_dict("records")}
        totals = {
            "runs": ("id", "size"),
            "finished": ("finished", "sum"),
            "seconds": ("estimated_seconds", "sum"),
        }
        plan = report.plan.groupby(["task", "train_size", "label"], sort=False).agg(**totals).round().astype(int)
        left = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
        text = f"{plan.to_string()}\n{report.planned} planned, {report.reused} finished. About {left} left here."
    _print(as_json, summary, text)
    if report.failed:
        raise typer.Exit(1)


@app.command()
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
    _print(as_json, rows, "\n".join(lines))


@app.command()
def figures(
    out: Annotated[Path, Option(help="The folder to draw into.")] = Path("figures"),
    store: Store = None,
    scale: Scale = None,
    as_json: AsJson = False,
) -> None:
    """Redraw every figure from stored runs, with no model and no network."""
    from peftlab import plots

    paths = [str(path) for path in plots.redraw(out, scale=scale, store=store)]
    _print(as_json, paths, "\n".join(paths))


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _pairs(items: list[str] | None) -> dict[str, str]:
    for item in items or []:
        if "=" not in item:
            raise PeftlabError(f"{item!r} has no value. Write --set NAME=VALUE, or -p NAME VALUE.")
    return dict(item.split("=", 1) for item in items or [])


def _options(items: list[str] | None, taken: list[str]) -> dict[str, Any]:
    options = {name.replace("-", "_"): None if value == "None" else value for name, value in _pairs(items).items()}
    if clash := options.keys() & {*taken, "method", "task", "backbone"}:
        raise PeftlabError(f"{clash.pop()} cannot be given with --set here. See --help for the flags.")
    return options


def _print(as_json: bool, value: Any, text: str) -> None:
    print(json.dumps(value, indent=1) if as_json else text)


def main(arguments: list[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for i in reversed(range(len(words) - 2)):
        if words[i] == "-p":  # typer has no repeatable option with two values
            words[i + 1 : i + 3] = ["=".join(words[i + 1 : i + 3])]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Note: {message}")
        try:
            status = app(words, prog_name="peftlab", standalone_mode=False)
        except (PeftlabError, OSError) as error:
            note(f"Error: {error}")
            status = 2
        except typer.Abort:
            status = 130
        except Exception as error:
            if not hasattr(error, "format_message"):  # typer's usage errors have no public base class
                raise
            note(f"Error: {error.format_message()} See --help.")
            status = 2
    sys.exit(status or 0)
