"""The base of every typed set of options: immutable, validated, and strict about names."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_serializer

from peftlab.errors import PeftlabError, unknown

ADDED = "added after a release"


def added(default: Any) -> Any:
    """A newer option. At its default it is not written, so stored runs keep their ids."""
    return Field(default, description=ADDED)


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        for name in values:
            if name not in type(self).model_fields:
                raise unknown("option", name, type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            if problem["loc"] and problem["type"] != "value_error":
                reason = f"{problem['loc'][0]}={problem['input']!r} is not valid: {reason}."
            raise PeftlabError(reason) from None

    @model_serializer(mode="wrap")
    def _without_added_defaults(self, serialise: Any) -> dict[str, Any]:
        fields = type(self).model_fields.items()
        unwritten = {name for name, f in fields if f.description == ADDED and getattr(self, name) == f.default}
        return {name: value for name, value in serialise(self).items() if name not in unwritten}

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed, validated afresh."""
        return type(self)(**{**dict(self), **changes})
