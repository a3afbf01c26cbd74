"""The one error that fitwm raises for input it refuses."""

from numbers import Integral


class InputError(ValueError):
    """Input was refused. Each problem is a sentence that names its cause and its remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {p}" for p in self.problems)])


def require_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= (most or int(value)):
        allowed = f", {least} or more" if most is None else f" from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number{allowed}, not {value!r}.")
