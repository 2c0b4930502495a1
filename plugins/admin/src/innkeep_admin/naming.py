"""Finds the channels and roles that people name, in a layout that may hold planned ones too."""

import re
import string
from collections.abc import Collection
from typing import TypeVar

from innkeep_discord.api import try_snowflake
from innkeep_sdk import Problem, full_id

from .layout import CATEGORY, SPOKEN, Channel, Layout, Role

T = TypeVar("T", Role, Channel)
LINK = re.compile(r"/channels/\d+/(\d+)/(\d+)")
DROPPED = str.maketrans("", "", string.punctuation.replace("-", "").replace("_", ""))


def typed_id(typed: str) -> int | None:
    """A short number is a name, as a channel called 2025 has."""
    id = try_snowflake(full_id(typed))
    return id if id and id >> 32 else None


def message_link(typed: str) -> tuple[str | None, int]:
    """The channel, if it is a link, and the message."""
    link = LINK.search(typed)
    if not (id := typed_id(link[2] if link else typed)):
        raise Problem("Give the message's link or id.")
    return link[1] if link else None, id


def channel_name(typed: str, type: int) -> str:
    """As Discord will store it."""
    name = typed.strip()
    if type not in (CATEGORY, *SPOKEN):
        name = re.sub(r"[\s-]+", "-", name.lower().translate(DROPPED).strip())
    if not name:
        raise Problem("The name is empty.")
    return name


def _one(found: list[T], what: str, typed: str, doomed: Collection[int]) -> T:
    found = [one for one in found if one.id not in doomed] or found
    match [one for one in found if one.name == typed.strip().lstrip("#@")] or found:
        case []:
            raise Problem(f'There is no {what} "{typed[:100]}".')
        case [only]:
            return only
    raise Problem(f'More than one {what} is called "{typed[:100]}". Give its id, or for a channel its kind.')


def find_channel(
    layout: Layout, typed: str, kind: str | None = None, doomed: Collection[int] = ()
) -> Channel:
    fitting = [one for one in layout.channels.values() if kind in (None, one.kind)]
    id, name = typed_id(typed), typed.strip().lstrip("#").casefold()
    found = [one for one in fitting if one.id == id] or [
        one for one in fitting if one.name.casefold() in (name, "-".join(name.translate(DROPPED).split()))
    ]
    if typed.startswith("#"):
        found = [one for one in found if one.group == 0] or found
    return _one(found, "category" if kind == "category" else "channel", typed, doomed)


def find_role(layout: Layout, typed: str, doomed: Collection[int] = ()) -> Role:
    id, name, roles = typed_id(typed), typed.strip().lstrip("@").casefold(), layout.roles.values()
    found = [one for one in roles if one.id == id] or [
        one for one in roles if one.name.lstrip("@").casefold() == name
    ]
    return _one(found, "role", typed, doomed)
