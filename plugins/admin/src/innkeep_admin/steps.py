"""The steps that plans are made of. Each is one request, and holds what it replaces. They are stored."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from .layout import Channel, Overwrite, Role, Slot


class _Step(Struct, frozen=True, tag=True, tag_field="step"):
    pass


class CreateRole(_Step, frozen=True):
    role: Role


class EditRole(_Step, frozen=True):
    was: Role
    to: Role


class MoveRole(_Step, frozen=True):
    role: int
    was_under: int | None
    under: int | None


class DeleteRole(_Step, frozen=True):
    role: Role
    was_under: int | None
    overwrites: dict[int, Overwrite]
    """By channel."""


class CreateChannel(_Step, frozen=True):
    channel: Channel


class EditChannel(_Step, frozen=True):
    was: Channel
    to: Channel


class MoveChannel(_Step, frozen=True):
    channel: int
    was: Slot
    to: Slot


class DeleteChannel(_Step, frozen=True):
    channel: Channel
    slot: Slot
    children: tuple[int, ...]


class Permit(_Step, frozen=True):
    channel: int
    target: int
    was: Overwrite | None
    to: Overwrite | None


class _OnMember(_Step, frozen=True):
    member: int


class Hold(_OnMember, frozen=True):
    role: int
    held: bool


class Nickname(_OnMember, frozen=True):
    was: str
    to: str


class Timeout(_OnMember, frozen=True):
    was: datetime | None
    minutes: int
    """0 lifts it."""
    until: datetime | None = None
    """Set when the plan starts."""


class Kick(_OnMember, frozen=True):
    joined: datetime | None = None
    """Set when the plan starts. Whoever joined at another time has left and come back."""


class Ban(_OnMember, frozen=True):
    banned: bool


class Pin(_Step, frozen=True):
    channel: int
    message: int
    pinned: bool


class DeleteMessage(_Step, frozen=True):
    channel: int
    message: int


class Forgotten(_Step, frozen=True):
    """It held a nickname of a member who has been erased."""


Step: TypeAlias = (
    CreateRole
    | EditRole
    | MoveRole
    | DeleteRole
    | CreateChannel
    | EditChannel
    | MoveChannel
    | DeleteChannel
    | Permit
    | Hold
    | Nickname
    | Timeout
    | Kick
    | Ban
    | Pin
    | DeleteMessage
    | Forgotten
)
Thing = TypeVar("Thing", Role, Channel)


def deletes(step: Step) -> bool:
    return isinstance(step, DeleteRole | DeleteChannel | DeleteMessage)


def created(step: Step) -> int | None:
    match step:
        case CreateRole(thing) | CreateChannel(thing):
            return thing.id
    return None


def member_of(step: Step) -> int | None:
    if isinstance(step, Permit) and (one := step.to or step.was) and one.type:
        return step.target
    return step.member if isinstance(step, _OnMember) else None


def members_of(steps: Iterable[Step]) -> set[int]:
    return {id for step in steps if (id := member_of(step))}


def changes(was: Thing, to: Thing) -> dict[str, Any]:
    return {name: new for name, new in msgspec.structs.asdict(to).items() if new != getattr(was, name)}


def renumbered(step: Step, ids: Mapping[int, int]) -> Step:
    """With the ids that Discord gave. No other number in a step is negative or as large as a snowflake."""

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [walk(item) for item in value]
        return ids.get(value, value) if type(value) is int else value

    return msgspec.convert(walk(msgspec.to_builtins(step)), type(step))
