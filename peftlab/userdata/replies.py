"""Rows of prompts and replies: in two columns, as an instruction with an input and an output, or as a chat.

Each row becomes one prompt and one reply. A prompt of several turns is kept as the JSON of its messages.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from peftlab.errors import PeftlabError
from peftlab.userdata.columns import find_column, need_column
from peftlab.userdata.hints import Hints, encodable, option, shown
from peftlab.userdata.labels import NUMBER, as_text

Message = dict[str, str]

# These are the usual names of the columns, in order of preference.
CHAT_COLUMNS = ("messages", "conversations", "conversation")
PROMPT_COLUMNS = [
    ("prompt",), ("instruction", "input"), ("instruction", "context"), ("instruction",), ("input",),
    ("context", "question"), ("question",), ("source",), ("text",),
]  # fmt: skip
REPLY_COLUMNS = ("completion", "output", "response", "reply", "answer", "target", "summary", "label")
ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user", "assistant": "assistant",
         "gpt": "assistant"}  # fmt: skip


def holds_replies(table: pd.DataFrame, hints: Hints) -> bool:
    """Tell whether to read this table for generation. Unless the user says so, it has to be beyond doubt."""
    if hints.kind or hints.text or hints.label:
        return hints.kind == "generation"
    if (chat := _first_present(table, CHAT_COLUMNS)) and any(map(_listed_messages, table[chat][:20])):
        return True
    reply = _first_present(table, REPLY_COLUMNS[:4])
    if not reply or not _first_present(table, ("prompt", "instruction")) or find_column(table, "label"):
        return False
    replies = table[reply][:1000].map(str)  # Replies that repeat are classes, and numbers are amounts.
    return bool(replies.nunique() > len(replies) / 2 and not all(map(NUMBER.fullmatch, replies)))


def prompt_columns(table: pd.DataFrame, given: Sequence[str] = (), preferred: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the columns that make up the prompt: those `given`, or else the first usual ones that the table has."""
    if given:
        return tuple(need_column(table, name, "text") for name in given)
    for names in filter(None, [preferred, *((name,) for name in CHAT_COLUMNS), *PROMPT_COLUMNS]):
        found = [find_column(table, name) for name in names]
        if None not in found:
            return tuple(map(str, found))
    raise PeftlabError(
        f"Which column holds the prompt? There are {shown(table.columns)}. Name it with {option('text')}."
    )


def reply_column(table: pd.DataFrame, prompts: tuple[str, ...], given: str | None) -> str:
    """Return the column of the replies. In a chat, that is the prompt's own column."""
    if given:
        return need_column(table, given, "label")
    if any(messages[-1]["role"] == "assistant" for messages in _chats(table[prompts[0]][:20]) if messages):
        return prompts[0]
    if found := _first_present(table.drop(columns=list(prompts)), REPLY_COLUMNS):
        return found
    raise PeftlabError(
        f"Which column holds the reply? There are {shown(table.columns)}. Name it with {option('label')}."
    )


def prompts_in(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Return each row's prompt. Several columns are joined by a blank line, and a chat loses its last reply."""
    parts = []
    for column in columns:
        cells = zip(table[column], _chats(table[column]), strict=True)
        parts.append([as_text(cell).strip() if chat is None else _as_prompt(chat) for cell, chat in cells])
    return pd.Series(["\n\n".join(filter(None, row)) for row in zip(*parts, strict=True)], table.index, dtype=object)


def replies_in(table: pd.DataFrame, column: str) -> pd.Series:
    """Return each row's reply, or "" if it has none. Of a chat, only the assistant's last message is the reply."""
    replies = [
        as_text(cell) if chat is None else chat[-1]["content"] if chat and chat[-1]["role"] == "assistant" else ""
        for cell, chat in zip(table[column], _chats(table[column]), strict=True)
    ]
    return pd.Series(replies, table.index, dtype=object)


def as_messages(prompt: str) -> list[Message]:
    """Turn one of the prompts of `prompts_in` into the messages that a chat template takes."""
    (chat,) = _chats(pd.Series([prompt], name="prompt", dtype=object))
    return chat or [{"role": "user", "content": prompt}]


def _as_prompt(chat: list[Message]) -> str:
    turns = chat[:-1] if chat and chat[-1]["role"] == "assistant" else chat
    if not any(turn["role"] == "user" for turn in turns):
        return ""
    return turns[0]["content"] if len(turns) == 1 else json.dumps(turns, ensure_ascii=False)


def _first_present(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    return next(filter(None, (find_column(table, name) for name in names)), None)


def _listed_messages(cell: Any) -> list[dict] | None:
    """Return the records in a cell that holds a chat. A spreadsheet holds them as JSON."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            cell = encodable(json.loads(cell))
    if isinstance(cell, list | tuple | np.ndarray) and len(cell) and isinstance(cell[0], dict):
        return list(cell) if cell[0].keys() & {"role", "from"} else None
    return None


def _chats(cells: pd.Series) -> list[list[Message] | None]:
    """Return the messages in each cell, or None for a cell that holds no chat."""
    chats: list[list[Message] | None] = []
    for row, cell in cells.items():
        records = _listed_messages(cell)
        try:
            chats.append(records and [_message(record) for record in records])
        except (KeyError, TypeError, AttributeError):
            raise PeftlabError(
                f"Row {row} has a message in {cells.name!r} that cannot be read. Each needs a text as its content, "
                "and the role system, user or assistant. Mend or remove the row."
            ) from None
    return chats


def _message(record: dict) -> Message:
    content = record["content"] if "content" in record else record["value"]
    if not isinstance(content, str):  # Some programs write a message as a list of parts.
        content = "".join(part["text"] for part in content)
    return {"role": ROLES[(record.get("role") or record["from"]).strip().lower()], "content": content.strip()}
