"""The base class of every typed set of options. It is immutable, validates values and refuses unknown names."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_serializer

from peftlab.errors import PeftlabError, unknown

ADDED = "added after a release"

# These limits are far above what any paper uses. They refuse a mistyped size before it fills the memory.
Width = Annotated[int, Field(gt=0, le=8192)]  # This is a rank, a bottleneck width, or the length of a prefix or prompt.
SmallCount = Annotated[int, Field(gt=0, le=256)]  # This counts experts, beams, or the terms of a Kronecker sum.


def added(default: Any) -> Any:
    """Declare an option added after a release. It is not serialised at its default, so stored runs keep their ids."""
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
        """Return a copy with some options changed, and validate it again."""
        return type(self)(**{**dict(self), **changes})
