"""The `peftlab` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
import warnings

import typer

import peftlab
from peftlab.cli import models, studies, workbook
from peftlab.errors import PeftlabError
from peftlab.progress import note

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, help=peftlab.__doc__)
for command in [workbook.init, workbook.run, workbook.book, workbook.grade]:
    app.command()(command)  # type: ignore[type-var]
for command in [studies.study, studies.merge_stores, studies.claims, studies.figures]:
    app.command()(command)  # type: ignore[type-var]
for command in [models.inspect, models.train, models.predict, models.export, models.count]:
    app.command()(command)  # type: ignore[type-var]


def main(arguments: list[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for i in reversed(range(len(words) - 2)):
        if words[i] == "-p":  # typer has no repeatable option with two values, so they are joined into one.
            words[i + 1 : i + 3] = ["=".join(words[i + 1 : i + 3])]
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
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
            if not hasattr(error, "format_message"):  # typer's usage errors have no public base class.
                raise
            note(f"Error: {error.format_message()} See --help.")
            status = 2
    sys.exit(status or 0)
