"""One turn from its place in the queue to its last word. Whatever goes wrong, the asker is told."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import anyio
from innkeep_sdk import Asker, Delivered, Outcome, Place, Problem, Request, Result, Turn, new_id
from innkeep_sdk.events import TurnEnded, TurnStarted
from innkeep_sdk.services import WorkPlaces
from innkeep_sdk.settings import MODEL, hushed
from innkeep_sdk.turns import OpenReply, Queued, Reply, Update, Working
from msgspec import structs

from ..dispatch import for_people
from ..gate.access import NO_ACCESS, shut_out
from ..gate.origin import MustMove
from ..logs import first_cause
from ..waiting import countdown, holding
from .briefing import Briefer
from .loop import Conversation
from .recording import record
from .seats import Seat
from .writing import Writer

if TYPE_CHECKING:
    from ..kernel import Kernel

BUG = "Something went wrong on my side. The owner can find the cause in the log."
UNANNOUNCED_WAIT = 5
DELIVERY_SECONDS = 660


class Unseen:
    async def show(self, update: Update) -> None:
        pass

    async def finish(self, outcome: Outcome) -> Delivered:
        return Delivered(outcome.text)


@asynccontextmanager
async def unseen(turn: Turn) -> AsyncIterator[Reply]:
    yield Unseen()


class Running:
    def __init__(self, kernel: "Kernel", request: Request) -> None:
        self._kernel, self._request = kernel, request
        self.turn = Turn(
            request.id or new_id(), request, Asker(request.member.id, request.member.name), request.place
        )
        self.talk: Conversation | None = None
        self.steering: list[str] = []
        self._scope = anyio.CancelScope()
        self._seat: Seat | None = None
        self._stopped: str | None = None
        self._moved = False
        self._began = anyio.current_time()
        self._since = kernel.transcripts.retractions

    def stop(self, notice: str) -> None:
        self._stopped = notice
        self._scope.cancel()

    async def run(self) -> Outcome:
        outcome = Outcome("stopped", self.turn.place)
        try:
            while (outcome := await self._in_place()).status == "moved":
                self.turn, self._moved = replace(self.turn, place=outcome.place), True
        except Exception as error:
            self._kernel.fault("core", "a reply was not delivered", error)
            outcome = Outcome("failed", self.turn.place, notice=for_people(first_cause(error), BUG))
        finally:
            self._kernel.events.emit(TurnEnded(self.turn, outcome))
        return outcome

    def _open_reply(self) -> OpenReply:
        if self._request.quiet:
            return unseen
        own = None if self._moved else self._request.reply
        return own or self._kernel.directory.surface(self.turn.place.id).reply

    async def _in_place(self) -> Outcome:
        await self._look_up_asker()
        try:
            async with self._open_reply()(self.turn) as reply:
                message = self._request.message
                writer = Writer(self._kernel, reply, self.turn.place, bool(message and message.spoken))
                try:
                    outcome = await self._attempt(writer)
                except anyio.get_cancelled_exc_class():
                    with anyio.move_on_after(5, shield=True):
                        await self._finish(
                            reply, self._outcome(writer, "stopped", "I was stopped before I could finish.")
                        )
                    raise
                with anyio.fail_after(DELIVERY_SECONDS):
                    await self._finish(reply, outcome)
                return outcome
        finally:
            if self._seat:
                self._kernel.seats.leave(self._seat)
                self._seat = None

    async def _look_up_asker(self) -> Asker | None:
        member = self._request.member
        if asker := await self._kernel.directory.asker(member.id, self.turn.place):
            self.turn = replace(self.turn, asker=structs.replace(asker, name=member.name or asker.name))
        return asker

    async def _attempt(self, writer: Writer) -> Outcome:
        limit = self._kernel.config.core.limits.work_seconds
        try:
            with anyio.CancelScope() as self._scope:
                if self._stopped is None:
                    await self._take_seat(writer)
                    with (
                        holding(self._seat) if self._seat else nullcontext(),
                        countdown(self._kernel.clock, limit),
                    ):
                        return await self._work(writer)
                    return self._outcome(
                        writer,
                        "failed",
                        f"I stopped at the limit of {limit / 60:g} minutes for one turn. Ask me to go on.",
                    )
        except Exception as error:
            if not isinstance(cause := first_cause(error), Problem):
                self._kernel.fault("core", "a turn failed", error)
            await writer.end_step()
            return self._outcome(writer, "failed", self._kernel.redactor.text(for_people(cause, BUG)))
        return self._outcome(writer, "stopped", self._stopped or "")

    async def _take_seat(self, writer: Writer) -> None:
        if not self._request.apart:
            self._seat = seat = self._kernel.seats.admit(self.turn.asker.id, self.turn.place)
            self._kernel.seats.request(seat)
            if not seat.granted.is_set() and not self._kernel.seats.taken(seat.place):
                # In a burst, a seat comes free sooner than a notice of the wait could be read.
                with anyio.move_on_after(UNANNOUNCED_WAIT):
                    await seat.granted.wait()
            if not seat.granted.is_set():
                await writer.show(Queued())
                await seat.granted.wait()

    async def _work(self, writer: Writer) -> Outcome:
        kernel = self._kernel
        if (asker := await self._look_up_asker()) is None:
            raise Problem(NO_ACCESS)
        if reason := shut_out(kernel.settings, asker, self.turn.place):
            raise Problem(reason)
        if hushed(kernel.settings, self.turn.place):
            raise Problem("The bot is paused here.")
        kernel.events.emit(TurnStarted(self.turn))
        await writer.show(Working())
        if self.talk is None:
            await kernel.events.caught_up(retractions=True)
            endpoint = kernel.models.chain(kernel.settings.get(MODEL, self.turn.place))[0]
            self.talk = Conversation(
                kernel, self.turn, await Briefer(kernel, self.turn, endpoint).gather(), endpoint
            )
        talk = self.talk
        talk.turn, talk.writer, talk.steering = self.turn, writer, self.steering
        while True:
            try:
                return self._outcome(writer, "done", await talk.run(self._can_move))
            except MustMove:
                try:
                    place = await kernel.bot("core").need(WorkPlaces).open(self.turn)
                except Problem as problem:
                    await talk.answer_pending(Result(str(problem), error=True))
                else:
                    return self._outcome(
                        writer, "moved", f"I will go on in {place.url or place.name}.", place
                    )

    def _can_move(self) -> bool:
        places = self._kernel.bot("core").service(WorkPlaces)
        stays = self._moved or self._request.apart or self._request.quiet
        return not stays and places is not None and places.can_open(self.turn.place)

    def _outcome(
        self,
        writer: Writer,
        status: Literal["done", "stopped", "failed", "moved"],
        notice: str,
        place: Place | None = None,
    ) -> Outcome:
        if self._request.purpose == "unasked" and not writer.written:
            notice = ""
        outcome = Outcome(
            status,
            place or self.turn.place,
            writer.written,
            notice,
            anyio.current_time() - self._began,
            shown=tuple(writer.shown),
        )
        if talk := self.talk:
            return structs.replace(
                outcome,
                usage=talk.usage,
                endpoint=talk.answered_by,
                tainted=talk.tainted,
                sources=tuple(talk.sources),
            )
        return outcome

    async def _finish(self, reply: Reply, outcome: Outcome) -> None:
        delivered = Delivered()
        try:
            delivered = await reply.finish(outcome)
        finally:
            # Even when the reply is lost, the calls happened, and the next turn must know.
            if self.talk and not self._request.apart:
                with anyio.move_on_after(20, shield=True):
                    await self._record(self.talk, delivered, outcome)

    async def _record(self, talk: Conversation, delivered: Delivered, outcome: Outcome) -> None:
        try:
            await record(self._kernel, talk, delivered, self._since, moved=outcome.status == "moved")
            await self._kernel.summaries.consider(self.turn.place, self.turn.asker.id, talk.endpoint)
        except Problem as problem:
            self._kernel.fault("core", "a turn was not stored", problem)
