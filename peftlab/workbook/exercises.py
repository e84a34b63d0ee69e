"""Immediate feedback on a reader's answers to the exercises."""

import html
from typing import Any, NamedTuple

import numpy as np

from peftlab.errors import first_line

RIGHT, WRONG, NOT_ATTEMPTED, ERROR = "right", "wrong", "not attempted", "error"


class Feedback(NamedTuple):
    status: str
    markdown: str


def feedback(answer: Any, expected: Any, hint: str) -> Feedback:
    """Judge a number, a tensor or a list of them. None, or a list of None, means that there is no answer yet.

    The answer may be given as a function without arguments. An exception that it raises then gets a hint too.
    """
    try:
        answer = answer() if callable(answer) else answer
    except Exception as error:
        problem = html.escape(f"{type(error).__name__}: {first_line(error)}")
        return Feedback(ERROR, f"❌ **Not yet.** Using your answer raised <code>{problem}</code>. {hint}")
    if answer is None or (isinstance(answer, list) and answer and all(item is None for item in answer)):
        return Feedback(NOT_ATTEMPTED, "*Not answered yet.* Complete the function above, then run both cells again.")
    if problem := _difference(answer, _array(expected)):
        explanation = hint if isinstance(expected, bool) else f"{problem} {hint}"  # True and False explain nothing.
        return Feedback(WRONG, f"❌ **Not yet.** {explanation}")
    return Feedback(RIGHT, "✅ **Correct.**")


def _difference(answer: Any, want: np.ndarray) -> str:
    try:
        got = _array(answer)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return "The answer should be a number or a tensor."
    if got.shape != want.shape:
        return f"Your result has the shape {got.shape}, and it should be {want.shape}."
    whole = bool((want == want.round()).all())  # A count must be exact.
    if np.allclose(got, want, rtol=0 if whole else 1e-4, atol=1e-5):
        return ""
    if want.size <= 4:
        yours, right = ("; ".join(f"{value:,.10g}" for value in values.round(4).flat) for values in (got, want))
        yours, right = (f"({text})" if want.size > 1 else text for text in (yours, right))
        return f"You have {yours}, where the check expects {right}."
    return f"Your result is off by up to {np.abs(got - want).max():.3g}."


def _array(value: Any) -> np.ndarray:
    if isinstance(value, list | tuple):
        return np.array([_array(item) for item in value])
    if value is None or isinstance(value, str):  # NumPy would take both as numbers.
        raise TypeError(value)
    return np.asarray(value.detach().cpu().tolist() if hasattr(value, "detach") else value, dtype=float)
