"""Gathers all that the model is told before its first step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from typing import TYPE_CHECKING

import anyio
from innkeep_sdk import Attachment, Context, Id, Media, Message, Problem, Source, Turn, new_id
from innkeep_sdk.models import AssistantEntry, Endpoint, Entry, UserEntry
from innkeep_sdk.settings import CONTEXT, PERSONA

from ..store.statements import storable
from . import wording
from .fitting import cut
from .transcripts import Record, attachments_in

if TYPE_CHECKING:
    from ..kernel import Kernel

VIEWABLE = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
    b"%PDF": "application/pdf",
}
MOST_MEDIA = 4
LARGEST_MEDIA = 10 * 2**20
PICTURES_LAST_TURNS = 3
LONGEST_REQUEST = 100_000


@dataclass
class Briefing:
    system: str = ""
    entries: list[Entry] = field(default_factory=list)
    """The history, then the request."""
    said: str = ""
    """The request as the transcript keeps it, without this turn's context."""
    heard: list[Record] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    """Those of the request. `earlier` has the conversation's."""
    earlier: list[Attachment] = field(default_factory=list)
    viewed: list[tuple[Attachment, Media]] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    tainted: bool = False


def source_of(message: Message) -> Source:
    return Source("", message=message.id, author=message.author.id)


class Briefer:
    def __init__(self, kernel: "Kernel", turn: Turn, endpoint: Endpoint) -> None:
        self._kernel, self._turn, self._endpoint = kernel, turn, endpoint
        self._request, self._place = turn.request, turn.place
        self._zone: tzinfo = kernel.settings.zone(turn.asker.id, turn.place) or UTC
        self._made = Briefing(tainted=turn.request.tainted)

    def _clean(self, text: str) -> str:
        return self._kernel.redactor.text(storable(text))

    async def gather(self) -> Briefing:
        made, kernel = self._made, self._kernel
        if not self._request.apart:
            records = await kernel.transcripts.open_to(self._turn.asker, self._place)
            made.heard = await self._overheard(records) if self._turn.asker.reads_past else []
            made.earlier = attachments_in([*records, *made.heard])
            made.entries = await self._replayed([*records, *made.heard])
        await self._read_request()
        contexts = await kernel.hooks.collect("turn_context", Context, turn=self._turn)
        texts = [
            (c.stable, self._clean(wording.evidence(c.text) if c.untrusted else c.text))
            for c in contexts
            if c.text
        ]
        surface = kernel.directory.find(self._place.server or self._place.id)
        additions = [
            *(text for stable, text in texts if stable),
            self._clean(kernel.settings.get(PERSONA, self._place)),
        ]
        made.system = wording.system_prompt(
            surface.me.name if surface else "Innkeep", self._place, self._endpoint.small, additions
        )
        passing = [*(text for stable, text in texts if not stable), self._clean(self._request.instructions)]
        media = (
            *(media for _, media in made.viewed),
            *(media for context in contexts for media in context.media),
        )
        made.entries.append(UserEntry("\n\n".join([*filter(None, passing), made.said]), media))
        made.sources += [source for context in contexts for source in context.sources]
        made.tainted |= bool(media) or any(context.untrusted for context in contexts)
        return made

    async def _overheard(self, records: Sequence[Record]) -> list[Record]:
        """The messages since the last turn that nobody addressed to the bot."""
        message, limit = self._request.message, self._kernel.settings.get(CONTEXT, self._place)
        if message is None or message.place.id != self._place.id or self._place.private or not limit:
            return []
        recent: list[Message] = []
        try:
            with anyio.move_on_after(5):
                recent = await self._kernel.directory.surface(self._place.id).recent(
                    message, min(limit, 3) if self._endpoint.small else limit
                )
        except Problem as problem:
            self._kernel.log.warning(
                "earlier messages were not read", place=self._place.id, cause=str(problem)
            )
        known = {id for record in records for id in record.messages}
        mark = max((record.created for record in records), default=datetime.min.replace(tzinfo=UTC))
        new = [
            await self._kernel.intake.as_taken_in(one)
            for one in recent
            if one.id not in known and one.created >= mark and not self._kernel.turns.answers(one)
        ]
        return [
            Record(
                *(new_id(), "heard", one.created, self._clean(wording.heard(one, self._zone)), one.author.id),
                attachments=one.attachments,
                messages=(one.id,),
                subjects=(one.author.id,),
            )
            for one in new
            if one and (one.text or one.attachments)
        ]

    async def _replayed(self, records: Sequence[Record]) -> list[Entry]:
        own = [record for record in records if record.member == self._turn.asker.id and record.steps]
        quoted = {id for record in own for id in record.read}
        readable = (
            await self._kernel.directory.readable(self._turn.asker.id, self._place, quoted)
            if quoted
            else set()
        )
        whole = {record.id for record in own if readable.issuperset(record.read)}
        latest = {record.id for record in [r for r in records if r.kind == "turn"][-PICTURES_LAST_TURNS:]}
        entries: list[Entry] = []
        for kind, group in groupby(records, lambda record: record.kind):
            if kind == "heard":
                entries.append(
                    UserEntry(
                        "Said in the channel:\n"
                        + wording.evidence("\n".join(record.said for record in group))
                    )
                )
            elif kind == "summary":
                entries += [
                    UserEntry("Earlier, in summary:\n" + wording.evidence(record.said)) for record in group
                ]
            elif kind == "turn":
                for record in group:
                    entries.append(await self._asked(record, record.id in latest))
                    if record.id in whole:
                        entries += record.steps
                        self._made.tainted |= record.tainted
                    elif record.posted:
                        entries.append(AssistantEntry(record.posted))
        return entries

    async def _asked(self, record: Record, lately: bool) -> UserEntry:
        text, media = record.said, []
        for picture in record.pictures:
            if lately and self._endpoint.images and (data := await self._kernel.blobs.get(picture.blob)):
                media.append(Media(picture.media_type, data, picture.name))
                self._made.tainted = True
            else:
                text += f"\n[The image {wording.one_line(picture.name)} is no longer shown.]"
        return UserEntry(text, tuple(media))

    async def _read_request(self) -> None:
        made, message = self._made, self._request.message
        own = [*self._request.attachments, *(message.attachments if message else ())]
        made.attachments = list(dict.fromkeys(own))
        text = cut(self._request.text, LONGEST_REQUEST)
        made.said = wording.said(
            self._turn.asker.member, self._kernel.clock.now(), self._zone, text, made.attachments
        )
        if message:
            made.sources.append(source_of(message))
            if message.quoted and (quoted := await self._kernel.intake.as_taken_in(message.quoted)):
                made.said = (
                    f"In reply to:\n{wording.evidence(wording.heard(quoted, self._zone, 4000))}\n{made.said}"
                )
                made.sources.append(source_of(quoted))
                made.attachments += quoted.attachments
        for attachment in made.attachments:
            if attachment.media_type.partition(";")[0] in VIEWABLE and (
                reason := await self._view(attachment)
            ):
                made.said += f"\n[{wording.one_line(attachment.name)} is not shown: {reason}]"
        made.said = self._clean(made.said)

    async def _view(self, attachment: Attachment) -> str | None:
        """Fetch an image or PDF for the model, or say why not."""
        if not (self._endpoint.images if attachment.media_type.startswith("image/") else self._endpoint.pdfs):
            return "this model cannot view it."
        if attachment.size > LARGEST_MEDIA:
            return "it is over 10 MiB."
        if len(self._made.viewed) >= MOST_MEDIA:
            return f"only {MOST_MEDIA} files of a message are."
        try:
            with anyio.fail_after(30):
                data = await self._kernel.directory.surface(attachment.place).fetch(attachment)
        except (Problem, TimeoutError) as error:
            return str(error) or "it did not arrive in time."
        # Providers refuse a whole request over one file whose declared type is wrong.
        if (
            kind := next((kind for start, kind in SIGNATURES.items() if data.startswith(start)), None)
        ) is None:
            return "it is damaged, or not what its name says."
        self._made.viewed.append((attachment, Media(kind, data, attachment.name)))
        return None


def ids_in(sources: Sequence[Source]) -> tuple[set[Id], set[Id], set[Id]]:
    """Their messages, authors and places."""
    return (
        {source.message for source in sources if source.message},
        {source.author for source in sources if source.author},
        {source.place for source in sources if source.place},
    )
