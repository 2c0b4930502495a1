"""Wording that every plugin needs, so that all of them say it alike."""

import re
import unicodedata

__all__ = ["clip", "escape_markdown", "file_key", "file_size"]


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis if any were left out."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def escape_markdown(text: str) -> str:
    """Someone's words, such that they make no emphasis, code, link or mention."""
    return re.sub(r"([\\`*_~|\[\]<])", r"\\\1", text)


def file_key(name: str) -> str:
    """File names match whatever their case, and Discord turns their spaces into underscores."""
    return unicodedata.normalize("NFC", name.strip()).casefold().replace(" ", "_")


def file_size(count: int) -> str:
    """As in `812 bytes`, `3.5 KiB` or `10 MiB`."""
    if count < 2**10:
        return f"{count} byte{'s' * (count != 1)}"
    number, unit = (count / 2**10, "KiB") if count < 2**20 else (count / 2**20, "MiB")
    return f"{number:,.1f}".removesuffix(".0") + f" {unit}"
