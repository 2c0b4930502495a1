"""Turns what happened in a turn into records that any provider will accept later."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from innkeep_sdk import Delivered, new_id
from innkeep_sdk.models import AssistantEntry, Entry, ToolCall, ToolEntry
from msgspec.structs import replace

from ..redaction import Redactor
from ..store.statements import storable
from .briefing import ids_in
from .fitting import cut
from .loop import Conversation
from .transcripts import Picture, Record

if TYPE_CHECKING:
    from ..kernel import Kernel

KEPT_RESULT = 6000


def kept_steps(
    steps: Sequence[Entry], unanswered: Sequence[ToolCall], posted: str, redactor: Redactor
) -> tuple[Entry, ...]:
    """Every call gets a result, and the words are those that were really delivered."""
    stopped = [
        ToolEntry(call.id, call.name, "The turn ended before this call finished.", error=True)
        for call in unanswered
    ]
    as_written = "".join(step.text for step in steps if isinstance(step, AssistantEntry))
    faithful = "".join(as_written.split()) == "".join(posted.split())
    kept: list[Entry] = []
    for step in (*steps, *stopped):
        if isinstance(step, ToolEntry):
            note = "\n[Its images are no longer shown.]" if step.media else ""
            kept.append(replace(step, text=cut(step.text, KEPT_RESULT) + note, media=()))
        elif not isinstance(step, AssistantEntry):
            kept.append(step)
        elif step.calls:
            calls = tuple(
                replace(call, arguments=redactor.text(storable(call.arguments))) for call in step.calls
            )
            kept.append(
                replace(step, text=storable(step.text), calls=calls)
                if faithful
                else AssistantEntry(calls=calls)
            )
        elif faithful:
            kept.append(AssistantEntry(storable(step.text)))
    if not faithful and posted.strip():
        kept.append(AssistantEntry(posted))
    return tuple(kept)


async def record(
    kernel: "Kernel", talk: Conversation, delivered: Delivered, since: int, *, moved: bool
) -> None:
    """A turn that moved leaves its request behind, and takes its steps along."""
    turn, briefing = talk.turn, talk.briefing
    pictures = [
        Picture(
            await kernel.blobs.put(
                media.data,
                member=turn.asker.id,
                place=turn.place.id,
                server=turn.place.server,
                copy_of=attachment,
            ),
            media.media_type,
            media.name,
        )
        for attachment, media in briefing.viewed
        if media.media_type.startswith("image/") and not moved
    ]
    messages, authors, places = ids_in(talk.sources)
    message = turn.request.message
    posted = storable(delivered.text)
    made = Record(
        *(new_id(), "turn", message.created if message else kernel.clock.now(), briefing.said, turn.asker.id),
        posted=f"{posted}\n(I went on with this in a thread.)".strip() if moved else posted,
        steps=() if moved else kept_steps(talk.steps, talk.pending, posted, kernel.redactor),
        tainted=talk.read_untrusted or turn.request.tainted,
        attachments=tuple(
            briefing.attachments if turn.place == turn.request.place else talk.attachments()[:20]
        ),
        pictures=tuple(pictures),
        messages=(*messages, *delivered.messages),
        subjects=tuple({turn.asker.id, *authors, *places}),
        read=tuple(places - {turn.place.id}),
    )
    heard, briefing.heard = briefing.heard, []
    await kernel.transcripts.append(turn.place, [*heard, made], since)
