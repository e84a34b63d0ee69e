"""Built-in synthetic tasks: seeded generators of English with a known structure and no download.

Test rows also use words and sentence templates that never occur in training, so memorising is not enough.
"""

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import pandas as pd

from peftlab.tasks import toy_tickets as tickets
from peftlab.tasks import toy_words as words
from peftlab.tasks.task import Kind, TaskInfo

T = TypeVar("T")
ROWS = {"train": 6000, "validation": 600}
ROLES = {"who": words.PEOPLE, "did": words.ACTIONS, "what": words.THINGS, "where": words.PLACES}
EVENTS = [
    "The {who} {did} the {what} {where}.",
    "The {what} was {did} by the {who} {where}.",
    "Yesterday {where}, the {who} {did} a {what}.",
    "We heard that the {who} {did} the {what} {where}.",
    "It was the {who} who {did} the {what} {where}.",
    "Last week the {what} got {did} {where} by the {who}.",
    "Apparently the {who} had {did} the {what} {where}.",
    "The {what} is what the {who} {did} {where}.",
]
Event = dict[str, tuple[str, str]]


class Sampler(random.Random):
    """A random generator that picks from the first three quarters of a list, or for test rows from all of it."""

    held_out = False

    def pick(self, options: Sequence[T], but: Any = None) -> T:
        allowed = options if self.held_out else options[: len(options) - len(options) // 4]
        return self.choice([option for option in allowed if option != but])

    def event(self) -> Event:
        return {role: self.pick(options) for role, options in ROLES.items()}

    def changed(self, event: Event, roles: Sequence[str]) -> Event:
        return event | {role: self.pick(ROLES[role], but=event[role]) for role in roles}

    def tell(self, event: Event, synonyms: float = 0.0) -> str:
        return self.pick(EVENTS).format(**{role: pair[self.random() < synonyms] for role, pair in event.items()})


def sentiment(dice: Sampler) -> tuple[Any, ...]:
    """Generate a review whose label depends on one adjective.

    A negation flips the label, and some reviews also mention a rejected, opposite opinion as a distractor.
    """
    label, negated = dice.randrange(2), dice.random() < 0.15
    adjective = dice.pick(words.GOOD if label != negated else words.BAD)
    verdict = f"not {dice.pick(['', 'at all ', 'exactly ', 'very '])}" if negated else dice.pick(words.DEGREES)
    frame = dice.pick(
        [
            "The {topic} was {verdict}.",
            "I expected the {topic} to be {other}, but it was {verdict}.",
            "Honestly, we found the {topic} {verdict}.",
            "Some call the {topic} {other}, but I think it is {verdict}.",
            "That {topic} turned out to be {verdict}.",
            "What a {topic}: it was {verdict}.",
            "In my view this {topic} is {verdict}.",
            "They promised something {other}, but the {topic} was {verdict}.",
        ]
    )
    other = dice.pick(words.BAD if label else words.GOOD)
    return frame.format(topic=dice.pick(words.TOPICS), verdict=verdict + adjective, other=other), label


def entailment(dice: Sampler) -> tuple[Any, ...]:
    """Generate a premise and a hypothesis about two of its facts. Changing or denying them breaks the entailment."""
    event, label = dice.event(), dice.randrange(2)
    frames = ["The {who} {never}{did} something.", "Someone {never}{did} a {what}.", "A {who} was {never}{where}.",
              "The {what} was {never}{where}."]  # fmt: skip
    frame, denied = dice.pick(frames), label and dice.random() < 0.25
    mentioned = [role for role in ROLES if f"{{{role}}}" in frame]
    claim = dice.changed(event, dice.sample(mentioned, dice.randint(1, 2)) if label and not denied else [])
    facts = {role: pair[0] for role, pair in claim.items()}
    return dice.tell(event), frame.format(never="never " if denied else "", **facts), label


def paraphrase(dice: Sampler) -> tuple[Any, ...]:
    """Generate two sentences about one event, partly in synonyms. In a negative pair, some of the facts differ."""
    event, label = dice.event(), dice.randrange(2)
    other = dice.changed(event, [] if label else dice.sample(list(ROLES), dice.randint(1, 4)))
    return dice.tell(event), dice.tell(other, synonyms=0.3), label


def similarity(dice: Sampler) -> tuple[Any, ...]:
    """Generate two sentences, scored from 0 to 5 in proportion to how many of an event's four facts they share."""
    event, changes = dice.event(), dice.randint(0, 4)
    other = dice.changed(event, dice.sample(list(ROLES), changes))
    return dice.tell(event), dice.tell(other, synonyms=0.3), 5 * (4 - changes) / 4


def choice(dice: Sampler) -> tuple[Any, ...]:
    """Generate a context that describes a need, and three options of which one meets it."""
    needs, label = dice.sample(words.NEEDS, 3), dice.randrange(3)
    frame = dice.pick(["The {} {}, and so got", "Because the {} {}, we brought", "Our {} {} and asked for",
                       "Since the {} {}, the best gift was"])  # fmt: skip
    context = frame.format(dice.pick(words.PEOPLE)[0], dice.pick(needs[label][0]))
    return context, *(dice.pick(things) for _, things in needs), label


def describe(dice: Sampler) -> tuple[Any, ...]:
    """Generate facts about a restaurant, in random order, and the sentence that states them."""
    facts = {"name": f"The {dice.pick(words.VENUES)}", "food": dice.pick(words.FOODS)}
    optional = {"price": dice.choice(words.PRICES), "near": dice.pick(words.LANDMARKS)}
    facts |= {key: value for key, value in optional.items() if dice.random() < 0.8}
    price = f"{facts['price']} " if "price" in facts else ""
    near = f" near the {facts['near']}" if "near" in facts else ""
    frame = dice.pick(["{}: {}", "{} = {}", "{} [{}]", "{} - {}"])
    source = " | ".join(frame.format(*fact) for fact in dice.sample(list(facts.items()), len(facts)))
    return source, f"{facts['name']} serves {price}{facts['food']} food{near}."


def ticket(dice: Sampler) -> tuple[Any, ...]:
    """Generate a support ticket and the team that should answer it.

    Most tickets also mention something that works, as a distractor, and 3% are labelled with a wrong team.
    """
    teams = list(tickets.TEAMS.values())
    (label,) = dice.choices(range(len(teams)), tickets.SHARES)
    others = dice.sample([team for team in range(len(teams)) if team != label], 3)
    fine, also = (dice.pick(teams[team][1]) for team in others[:2])
    body = dice.pick(tickets.FRAMES).format(problem=dice.pick(teams[label][0]), fine=fine, also=also)
    body = body.format(thing=dice.pick(tickets.THINGS), sum=dice.randint(2, 60))
    text = dice.pick(tickets.OPENINGS) + body + dice.pick(tickets.CLOSINGS)
    return text[0].upper() + text[1:], others[2] if dice.random() < 0.03 else label


def follow_up(dice: Sampler) -> tuple[Any, ...]:
    """Generate a ticket as `ticket` does, except that half of them also recall a solved problem of another team.

    Only the sentence's structure tells the two problems apart, so this task is the harder one.
    """
    if dice.random() < 0.5:
        return ticket(dice)
    teams = list(tickets.TEAMS.values())
    (label,) = dice.choices(range(len(teams)), tickets.SHARES)
    earlier, wrong = dice.sample([team for team in range(len(teams)) if team != label], 2)
    problem, solved = dice.pick(teams[label][0]), dice.pick(teams[earlier][0])
    body = dice.pick(tickets.FOLLOW_UPS).format(problem=problem, solved=solved)
    text = body.format(thing=dice.pick(tickets.THINGS), sum=dice.randint(2, 60))
    return text[0].upper() + text[1:], wrong if dice.random() < 0.03 else label


def _task(name: str, kind: Kind, columns: str, labels: str, metrics: str) -> TaskInfo:
    lists: dict[str, Any] = {"text_columns": columns.split(), "labels": labels.split(), "metrics": metrics.split()}
    return TaskInfo(name=name, kind=kind, **lists)


PAIR, ACCURACY, OPTIONS = "sentence1 sentence2", "accuracy matthews", "choice1 choice2 choice3"
GENERATORS: dict[TaskInfo, Callable[[Sampler], tuple[Any, ...]]] = {
    _task("toy-sentiment", "classification", "sentence", "negative positive", ACCURACY): sentiment,
    _task("toy-entailment", "classification", "premise hypothesis", "entailment not_entailment", ACCURACY): entailment,
    _task("toy-paraphrase", "classification", PAIR, "different same", ACCURACY): paraphrase,
    _task("toy-similarity", "regression", PAIR, "", "spearman pearson"): similarity,
    _task("toy-choice", "choice", f"context {OPTIONS}", OPTIONS, "accuracy"): choice,
    _task("toy-tickets", "classification", "message", " ".join(tickets.TEAMS), ACCURACY): ticket,
    _task("toy-follow-ups", "classification", "message", " ".join(tickets.TEAMS), ACCURACY): follow_up,
    _task("toy-describe", "generation", "facts", "", "bleu"): describe,
}
TASKS = {info.name: info for info in GENERATORS}


@cache
def read(name: str, split: str) -> tuple[pd.DataFrame, str]:
    """Generate the distinct rows of a split. As in GLUE, the split "validation" serves as the test set."""
    info, dice = TASKS[name], Sampler(f"{name}/{split}")
    dice.held_out = split != "train"
    seen = set(read(name, "train")[0].itertuples(index=False, name=None)) if dice.held_out else set()
    rows: dict[tuple[Any, ...], None] = {}
    while len(rows) < ROWS[split]:
        if (row := GENERATORS[info](dice)) not in seen:
            rows[row] = None
    return pd.DataFrame(list(rows), columns=[*info.text_columns, "label"]), "synthetic"
