"""The one error that fitwm raises for input it refuses."""


class InputError(ValueError):
    """Input was refused. Each problem is a sentence that names its cause and its remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {p}" for p in self.problems)])
