"""Ids carry their surface, as in `discord:41771983423143937`, so that two surfaces can never collide."""

import secrets
import time
from typing import TypeAlias

Id: TypeAlias = str

_last = 0


def surface_of(id: Id) -> str:
    return id.partition(":")[0]


def bare_id(id: Id) -> str:
    """The id as its own surface writes it."""
    return id.partition(":")[2]


def full_id(typed: str | int, surface: str = "discord") -> Id:
    """An id as a person or a model types it: whole, bare, or as a mention such as `<#123>`."""
    text = str(typed).strip().strip("<>").lstrip("#@!&")
    return text if ":" in text else f"{surface}:{text}"


def new_id() -> str:
    """For a row of one's own. It cannot be guessed, and sorts in order of creation."""
    global _last
    _last = max(_last + 1, time.time_ns() // 1000)
    return f"{_last:013x}{secrets.token_hex(8)}"
