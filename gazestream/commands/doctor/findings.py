"""A line of `doctor`'s report. Apart from the checks, since it must load even where LSL does not."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """`text` is for the console. Only `code` goes into the file, as text may name people and machines."""

    level: Literal["ok", "note", "mend"]
    text: str
    depth: int = 0
    code: str = ""

    def __str__(self) -> str:
        text = "".join(c if c.isprintable() else "?" for c in self.text)  # streams name themselves
        return f"  {'MEND' if self.level == 'mend' else self.level:<5} {'  ' * self.depth}{text}"
