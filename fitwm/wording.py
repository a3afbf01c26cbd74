"""Lists and counts as messages spell them."""

from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, each cut to a readable length."""
    words = [str(item) for item in items]
    shown = ", ".join(word if len(word) <= 60 else word[:57] + "..." for word in words[:most])
    return shown + (f" and {len(words) - most:,} more" if len(words) > most else "")


def in_prose(items: Iterable[object], last: str = "and") -> str:
    """All the items, as in "a, b and c"."""
    words = list(map(str, items))
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def option(flag: str, value: object) -> str:
    """An option that can be pasted into a shell. Double quotes work on Windows too."""
    text = str(value)
    if all(sign.isalnum() or sign in "_-=.,:/+" for sign in text):
        return f"{flag} {text}"
    if "'" in text or not set(text) & set('!$`"\\'):
        return '{} "{}"'.format(flag, text.replace('"', r"\""))
    return f"{flag} '{text}'"


def level_name(level: object) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)
