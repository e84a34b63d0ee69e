"""The commands for notebooks."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from peftlab.cli.flags import AsJson, Overwrite, Scale, given, pairs, report
from peftlab.errors import PeftlabError
from peftlab.files import check_writable
from peftlab.progress import note


def run(
    notebooks: Annotated[list[str] | None, Argument(help="Numbers, names or paths. Default: all.")] = None,
    scale: Scale = None,
    out: Annotated[Path, Option(help="For the executed notebooks, their HTML and their figures.")] = Path("out"),
    parameters: Annotated[list[str] | None, Option("-p", metavar="NAME VALUE", help="A notebook parameter.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, cuda, cuda:N or mps.")] = None,
    precision: Annotated[str | None, Option(help="auto, fp32, bf16 or fp16.")] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Compare the recorded key numbers with these.")
    ] = None,
    update_baseline: Annotated[bool, Option("--update-baseline", help="Write that file instead.")] = False,
) -> None:
    """Run notebooks without a browser. Exits with 1 if one fails, or if a key number differs from the baseline."""
    from peftlab.workbook import baseline as key_numbers
    from peftlab.workbook import headless

    if update_baseline and not baseline:
        raise PeftlabError("--update-baseline needs a file to write. Give --baseline FILE too.")
    expected = key_numbers.read_baseline(baseline) if baseline and (baseline.exists() or not update_baseline) else {}
    if baseline and update_baseline:
        check_writable(baseline.resolve().parent)
    chosen = pairs(parameters) | given(scale=scale, device=device, precision=precision)
    paths = headless.find_notebooks(notebooks or [])
    headless.check_outputs(paths, out, overwrite)
    planned = {path: headless.parameters_for(path, out, chosen) for path in paths}
    done: list[dict[str, Any]] = []
    found: key_numbers.Numbers = {}
    for path, values in planned.items():
        note(f"Running {path.stem}")
        started = time.perf_counter()
        try:
            found |= headless.run_notebook(path, out, values)
        except headless.NotebookFailed as failure:
            note(str(failure))
            raise typer.Exit(1) from None
        done.append({"notebook": str(out / path.name), "seconds": round(time.perf_counter() - started)})
    lines, names = [f"{row['notebook']} ({row['seconds']} s)" for row in done], [path.stem for path in planned]

    if baseline and not (found or key_numbers.of_notebooks(expected, names)):
        raise PeftlabError("These notebooks record no key numbers to compare. Record some with lab.record.")
    if baseline and update_baseline:
        key_numbers.update_baseline(baseline, found, names)
        lines.append(f"Wrote {len(found)} key numbers to {baseline}.")
    elif baseline:
        for row, name in zip(done, names, strict=True):
            row["moved"] = key_numbers.differences(*(key_numbers.of_notebooks(x, [name]) for x in (expected, found)))
        moved = ["{name}: {problem}".format(**number) for row in done for number in row["moved"]]
        lines += (
            ["Key numbers have moved:", *moved] if moved else [f"All {len(found)} key numbers are within tolerance."]
        )
    report(as_json, done, "\n".join(lines))
    if any(row.get("moved") for row in done):
        raise typer.Exit(1)


def grade(
    notebooks: Annotated[list[Path], Argument(help="The students' copies of the lessons.")],
    out: Annotated[Path | None, Option(help="Write the grades to this file, such as grades.csv.")] = None,
    timeout: Annotated[float, Option(min=0.1, max=86_400, help="The seconds that one answer may run.")] = 30,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Grade the exercises against peftlab's own checks. This runs the students' code, with your rights."""
    import pandas as pd

    from peftlab.userdata.writing import check_output, write_table
    from peftlab.workbook import grading

    if out:
        check_output(out, overwrite)
    rows = list(grading.grade(notebooks, timeout))
    if out:
        write_table(pd.DataFrame(rows), out, overwrite)
    report(as_json, rows, "\n".join("{file}  {exercise} {name}: {status}".format(**row) for row in rows))


def init(
    folder: Annotated[Path, Argument(help="Where your copies go.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    source: Annotated[str, Option(help="Where the copies install peftlab from, as on Colab: git+URL or a wheel.")] = "",
    student: Annotated[bool, Option("--student", help="Leave out the solutions and the outputs.")] = False,
) -> None:
    """Copy the notebooks out of the package."""
    from peftlab.workbook.copies import copy_notebooks

    paths = [str(path) for path in copy_notebooks(folder, overwrite, source, student)]
    report(as_json, paths, f"Copied {len(paths)} notebooks. Open them with: jupyter lab {folder}")


def book(out: Annotated[Path, Option(help="The folder to write.")] = Path("out/book"), as_json: AsJson = False) -> None:
    """Write the notebooks, with their stored outputs, as a static site whose widgets work."""
    from peftlab.workbook.book import write_book

    paths = [str(path) for path in write_book(out)]
    report(as_json, paths, f"Open {paths[0]}")
