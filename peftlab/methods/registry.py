"""The methods that this process knows by name: those of the catalogue, and any that the user has registered."""

import re
import uuid
from importlib import import_module
from typing import Any, NamedTuple

from peftlab.errors import PeftlabError, unknown
from peftlab.methods.base import Config, Method
from peftlab.methods.catalogue import CATALOGUE, Entry


class Registered(NamedTuple):
    config: type[Config]
    module: type[Method]
    lr: float
    # A user's method gets a new random value at each `register`. It is part of a run's id, so that an edited
    # method never reuses the runs of its earlier code.
    definition: str | None = None


def _imported(entry: Entry) -> Registered:
    file, method, *config = entry.code.split()
    code = import_module(f"peftlab.methods.{file}")
    return Registered(getattr(code, config[0]) if config else Config, getattr(code, method), entry.lr)


METHODS = {name: _imported(entry) for name, entry in CATALOGUE.items()}


def register(name: str, method: type[Method], *, config: type[Config] = Config, lr: float = 1e-3) -> None:
    """Make a subclass of `Method` known by `name` in this process. Registering a name again replaces it."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w+-]*", name):
        raise PeftlabError(f"{name!r} cannot name a method. Use letters, digits, '-' and '+'.")
    if name in CATALOGUE:
        raise PeftlabError(f"{name!r} is one of peftlab's own methods. Choose another name.")
    if not all(isinstance(c, type) and issubclass(c, base) for c, base in [(method, Method), (config, Config)]):
        raise PeftlabError("Pass a subclass of peftlab.Method, and as config one of peftlab.MethodConfig.")
    METHODS[name] = Registered(config, method, lr, uuid.uuid4().hex[:16])


def resolve(method: str | Config, options: dict[str, Any]) -> tuple[str, Config]:
    """Return the name and the config of a method that was given by either, with `options` applied to the config."""
    if isinstance(method, Config):
        for name, entry in METHODS.items():
            if type(method) is entry.config and entry.config is not Config:
                return name, method.replace(**options)
        raise PeftlabError(f"{type(method).__name__} is not the config of a method. Give a method's name.")
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    return method, METHODS[method].config(**options)
