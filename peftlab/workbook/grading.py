"""Grading students' copies of the lessons. Their answers run against the package's own checks, never the copy's.

This runs the students' code with the rights of whoever grades. Each answer has a process of its own, so that one which
hangs or crashes stops nothing else, but that process is no sandbox.
"""

import ast
import contextlib
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from peftlab.errors import PeftlabError, first_line
from peftlab.workbook.cells import parse, read_notebook, run_cell, tagged
from peftlab.workbook.copies import series
from peftlab.workbook.exercises import ERROR, NOT_ATTEMPTED, RIGHT, feedback

TIMED_OUT = "timed out"
SECONDS_TO_START = 600  # Importing torch and reading the models' configs does not count against the student.


class Exercise(NamedTuple):
    name: str  # This is the function that the student writes.
    stub: str
    check: str


class Lesson(NamedTuple):
    name: str
    setup: list[str]  # These cells define all that the checks need. None of them trains.
    exercises: list[Exercise]
    cells: set[str]


def grade(paths: list[Path], seconds: float = 30) -> Iterator[dict[str, Any]]:
    """Yield a row for each file and exercise. An answer may run for `seconds`."""
    for path in paths:
        if not path.is_file():
            raise PeftlabError(f"There is no file {path}. Check the path.")
    lessons = [lesson for lesson in map(_lesson, series()) if lesson.exercises]
    for path in paths:
        try:
            cells, problem = [cell.source for cell in read_notebook(path).cells if cell.cell_type == "code"], ""
        except (PeftlabError, OSError, RecursionError):
            cells, problem = [], "The file is not a notebook that Jupyter can open."
        lesson = _which_lesson(path, cells, lessons)
        if lesson is None:
            status, detail = (ERROR, problem) if problem else (NOT_ATTEMPTED, "It is a copy of none of the lessons.")
            yield {"file": str(path), "lesson": "", "exercise": 0, "name": "", "status": status, "detail": detail}
            continue
        for number, exercise in enumerate(lesson.exercises, 1):
            status, detail = (ERROR, problem) if problem else _grade_answer(lesson, exercise, cells, seconds)
            about = {"file": str(path), "lesson": lesson.name, "exercise": number, "name": exercise.name}
            yield about | {"status": status, "detail": detail}


def _lesson(path: Path) -> Lesson:
    notebook = read_notebook(path)
    pairs = zip(tagged(notebook, "exercise"), tagged(notebook, "check"), strict=True)
    exercises = [Exercise(re.findall(r"(?m)^def (\w+)", stub)[0], stub, check) for stub, check in pairs]
    own_cells = {cell.source for cell in notebook.cells}
    return Lesson(path.stem, tagged(notebook, "parameters", "definitions"), exercises, own_cells)


def _which_lesson(path: Path, cells: list[str], lessons: list[Lesson]) -> Lesson | None:
    """Students rename their files, so the lesson is known by its `Lab`, then by its exercises, and last by name."""
    code = "\n".join(cells)

    def evidence(lesson: Lesson) -> tuple[bool, int, bool]:
        answers = sum(_defines(code, exercise.name) for exercise in lesson.exercises)
        return bool(re.search(f"Lab\\(\\s*[\"']{lesson.name}[\"']", code)), answers, lesson.name in path.stem

    best = max(lessons, key=evidence)
    return best if any(evidence(best)) else None


def _defines(source: str, name: str) -> bool:
    return bool(re.search(rf"(?m)^(def {name}\b|{name}\s*=[^=])", source))


def _grade_answer(lesson: Lesson, exercise: Exercise, cells: list[str], seconds: float) -> tuple[str, str]:
    written = [cell for cell in cells if _defines(cell, exercise.name) and cell.strip() != exercise.stub.strip()]
    if not written:
        return NOT_ATTEMPTED, ""
    others = [cell for cell in cells if cell not in lesson.cells and cell is not written[-1]]
    context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    if sys.platform != "win32":  # The slow imports then happen once, and not for every answer.
        context.set_forkserver_preload(["peftlab.workbook.lab", "transformers.models.bert.modeling_bert"])
    ours, theirs = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as scratch:
        process = context.Process(target=_run_check, args=(theirs, scratch, lesson, exercise, written[-1], others))
        process.start()
        theirs.close()
        try:
            if trouble := ours.recv() if ours.poll(SECONDS_TO_START) else "loading took too long":
                raise PeftlabError(f"The checks of {lesson.name} cannot start here ({trouble}).")
            return ours.recv() if ours.poll(seconds) else (TIMED_OUT, f"It ran for more than {seconds:g} seconds.")
        except EOFError:
            return ERROR, "The answer ended its process."
        finally:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.join()


def _run_check(
    pipe: Connection, folder: str, lesson: Lesson, exercise: Exercise, answer: str, others: list[str]
) -> None:
    """This runs in the answer's own process. It sends "" once it is ready, and then the status with a detail."""
    os.chdir(folder)
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    names: dict[str, Any] = {}
    try:
        for source in lesson.setup:
            run_cell(source, names)
            names["device"] = "cpu"
    except Exception as error:
        return pipe.send(first_line(error))
    pipe.send("")

    student, recorder = dict(names), _Recorder()  # The student's names are kept apart from those of the check.
    try:
        for source in others:
            _define_helpers(source, student)
        run_cell(answer, student)
        run_cell(exercise.check, names | {exercise.name: student[exercise.name], "lab": recorder})
        pipe.send(next((found for found in recorder.found if found[0] != RIGHT), (RIGHT, "")))
    except BaseException as error:
        pipe.send((ERROR, f"{type(error).__name__}: {first_line(error)}"))


def _define_helpers(source: str, names: dict[str, Any]) -> None:
    """Of a cell that the student added or changed, run only the imports, the definitions and what calls nothing."""
    with contextlib.suppress(SyntaxError, ValueError):
        for statement in parse(source).body:
            is_constant = isinstance(statement, ast.Assign | ast.AnnAssign) and not any(
                isinstance(node, ast.Call) for node in ast.walk(statement)
            )
            if is_constant or isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
                with contextlib.suppress(Exception):  # An answer that needs it will then fail by itself.
                    exec(compile(ast.Module([statement], []), "<cell>", "exec"), names)


class _Recorder:
    """Stands in for the notebook's `lab` while a check runs."""

    def __init__(self) -> None:
        self.found: list[tuple[str, str]] = []

    def check(self, answer: Any, expected: Any, hint: str) -> None:
        status, markdown = feedback(answer, expected, "")
        detail = re.sub(r"</?code>", "", markdown.partition("**Not yet.** ")[2]).strip()
        self.found.append((status, detail))
