"""Packages import their public names on first use, so that `peftlab --help` and plotting need no torch."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, homes: dict[str, str]) -> tuple[list[str], Callable[[str], Any]]:
    """Return a package's `__all__` and `__getattr__`, from a table of modules and the names that each provides.

    A module is named relative to the package, or in full if it starts with "peftlab.".
    """
    home_of = {name: module for module, names in homes.items() for name in names.split()}

    def attribute(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = home_of[name]
        return getattr(import_module(home if home.startswith("peftlab.") else f"{package}.{home}"), name)

    return sorted(home_of), attribute
