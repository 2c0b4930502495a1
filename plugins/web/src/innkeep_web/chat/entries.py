"""What a chat is made of. These structs are stored as JSON, so only add to them."""

from datetime import datetime
from typing import TypeAlias

from innkeep_sdk import Answer, Approval, Card, Id, Source
from innkeep_sdk.turns import Activity
from msgspec import Struct


class Words(Struct, tag="words"):
    text: str


class Step(Struct, tag="step"):
    activity: Activity


class Question(Struct, tag="question"):
    approval: Approval
    answer: Answer | None = None


class Attached(Struct, tag="attached"):
    key: str
    name: str
    media_type: str
    size: int


class Shows(Struct, tag="shows"):
    card: Card


class Cited(Struct, tag="cited"):
    sources: list[Source]


class Note(Struct, tag="note"):
    text: str
    bad: bool = False


class Status(Struct, tag="status"):
    """What a reply is doing now. It is dropped when the reply ends."""

    text: str


Part: TypeAlias = Words | Step | Question | Attached | Shows | Cited | Note | Status


class Entry(Struct):
    id: str
    chat: str
    created: datetime
    own: bool
    """The bot wrote it."""
    parts: list[Part]
    version: int = 0
    live: datetime | None = None
    """While it is being written: when its writer was last known to be running."""
    nonce: str | None = None


class Chat(Struct, frozen=True):
    id: str
    member: Id
    title: str
    updated: datetime
    unread: bool
    claimed: datetime | None
    """While a member's message is being answered: when that process was last known to be running."""
