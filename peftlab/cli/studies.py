"""The commands for studies and their results."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from peftlab.cli.flags import AsJson, Device, Precision, Scale, Store, given, report


def study(
    name: Annotated[str, Argument(help="adapterfusion, compacter, unipelt or adamix; docs/studies.md has the others.")],
    scale: Annotated[str, Option(help="smoke, quick, gpu, thorough, reference or paper.")] = "quick",
    store: Store = None,
    workers: Annotated[int | None, Option(help="Start a local Dask cluster with this many workers.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Join this Dask cluster.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan and a time estimate.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
    seeds: Annotated[int | None, Option(help="This many seeds, in place of the study's own number.")] = None,
    first_seed: Annotated[int, Option(help="Where those seeds start.")] = 0,
    task: Annotated[list[str] | None, Option(help="Only this task, such as sick; repeatable.")] = None,
    method: Annotated[list[str] | None, Option(help="Only this method, such as lora; repeatable.")] = None,
    minutes: Annotated[float | None, Option(help="Start nothing after this long. The same command resumes.")] = None,
    at_once: Annotated[int | None, Option(help="Runs to train together. Default: what fits on a GPU, else 1.")] = None,
) -> None:
    """Run a paper's grid, reusing finished runs. Exits with 1 if any run fails."""
    from peftlab import studies

    where = given(store=store, workers=workers, scheduler=scheduler, device=device, precision=precision)
    tasks, methods = ([name for names in flag or [] for name in names.split(",")] for flag in (task, method))
    jobs = studies.grid(name, scale, seeds=seeds, first_seed=first_seed, tasks=tasks, methods=methods)
    done = studies.run_study(f"{name}-{scale}", jobs, dry_run=dry_run, at_once=at_once, minutes=minutes, **where)
    summary = {key: getattr(done, key) for key in ("planned", "reused", "ran", "failed", "left", "errors")}
    text = "{planned} planned: {reused} reused, {ran} ran, {failed} failed.".format(**summary)
    text += f" The time is up, with {done.left} left: run the same command to go on." * bool(done.left)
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


def merge_stores(
    stores: Annotated[list[Path], Argument(help="The stores whose runs are copied.")],
    into: Annotated[Path, Option(help="The store that gets them; a new one or one that exists.")],
    shipped: Annotated[bool, Option("--shipped", help="Copy peftlab's own runs too, before the others.")] = False,
    as_json: AsJson = False,
) -> None:
    """Join stores, so that claims and figures use the runs of them all."""
    from peftlab import results

    merged = results.merge_stores(stores, into, shipped=shipped)
    lines = [f"Copied {merged.copied} runs into {into}; {merged.already_there} were there already."]
    lines += [
        f"{count} runs stay out of {name}: their labels have other settings or other rows there."
        for name, count in merged.left_out.items()
    ]
    report(as_json, asdict(merged), "\n".join(lines))


def claims(
    name: Annotated[str | None, Argument(help="A paper. Default: all four.")] = None,
    store: Store = None,
    scale: Scale = None,
    as_json: AsJson = False,
) -> None:
    """Give a verdict on each of the papers' claims, from stored runs: the thorough ones, where there are any."""
    from peftlab.papers import verdicts

    if scale is None:
        rows = verdicts.claims_with_others(name, store=store)
    else:
        rows = json.loads(verdicts.claims(name, scale=scale, store=store).to_json(orient="records"))
    report(as_json, rows, "\n".join(line for row in rows for line in _claim_lines(row)))


def _claim_lines(row: dict[str, Any]) -> list[str]:
    published = "none published" if row["published"] is None else f"published {row['published']:+.2f}"
    lines = [f"{row['paper']}: {row['claim']}: {row['verdict'].upper()}", f"  {row['unit']}: {published}"]
    if row["effect"] is not None:
        lines[-1] += f", ours {_effect(row)}"
    if row["low"] is not None:
        lines.append(f"  {_interval_summary(row)}")
    return lines + [f"  beside it, {other['verdict']}: {_effect(other)}" for other in row.get("beside", [])]


def _effect(row: dict[str, Any]) -> str:
    interval = "" if row["low"] is None else f" [{row['low']:+.2f}, {row['high']:+.2f}]"
    return f"{row['effect']:+.2f}{interval}{f' at {scale} scale' if (scale := row['scale']) else ''} ({row['runs']})"


def _interval_summary(row: dict[str, Any]) -> str:
    """Return a line on what a claim's confidence interval shows beyond the verdict."""
    said = []
    if against := row["against_published"]:
        here = "" if row["published_here"] is None else f" on these tasks ({row['published_here']:+.2f})"
        said.append(f"{against} {'with' if against == 'consistent' else 'than'} the published effect{here}")
    said.append(f"±{row['from_seeds']:.2f} from seeds")
    if row["from_rows"] is not None:
        said[-1] += f" and ±{row['from_rows']:.2f} from test rows"
    if row["verdict"].startswith("not resolved"):
        seeds = row["seeds_to_settle"]
        said.append(f"about {seeds:.0f} seeds would settle it" if seeds else "more seeds alone would not settle it")
    return "; ".join(said)


def figures(
    names: Annotated[list[str] | None, Argument(help="The figures to draw. Default: all.")] = None,
    out: Annotated[Path, Option(help="The folder to draw into.")] = Path("figures"),
    format: Annotated[str, Option(help="png, pdf or svg.")] = "png",
    store: Store = None,
    scale: Scale = None,
    as_json: AsJson = False,
    only_list: Annotated[
        bool, Option("--list", help="Print the figures' names and titles, and write nothing.")
    ] = False,
    csv: Annotated[bool, Option("--csv", help="Also write the plotted numbers, with the ids of their runs.")] = False,
    latex: Annotated[bool, Option("--latex", help="Also write each table as LaTeX.")] = False,
) -> None:
    """Draw figures from stored runs, the thorough ones where there are any. It needs no model and no network."""
    from peftlab.papers.gallery import draw_all, redraw

    if only_list:
        drawn = draw_all(scale, store, names or (), thorough_first=True)
        rows = [{"name": name, "title": " ".join(found.figure.get_suptitle().split())} for name, found in drawn.items()]
        return report(as_json, rows, "\n".join("{name:44} {title}".format(**row) for row in rows))
    how: dict[str, Any] = {"format": format, "names": names or (), "csv": csv, "latex": latex}
    paths = [str(path) for path in redraw(out, scale=scale, store=store, thorough_first=True, **how)]
    report(as_json, paths, "\n".join(paths))
