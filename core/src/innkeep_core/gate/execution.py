"""One call's way through the gate: validate, decide, review, approve, check again, run, receipt."""

from collections.abc import Collection
from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Literal

import anyio
import msgspec
from innkeep_sdk import (
    Approval,
    Arguments,
    Asker,
    Attachment,
    Ceiling,
    Effect,
    Problem,
    Proposal,
    Receipt,
    Result,
    Review,
    new_id,
)
from innkeep_sdk.events import CallEnded, CallStarted
from innkeep_sdk.text import clip
from innkeep_sdk.turns import Activity, Waiting, Working
from msgspec import structs

from ..config import nearest
from ..dispatch import FAILED
from ..logs import first_cause
from ..redaction import HIDDEN
from ..store.statements import Unavailable, storable
from ..turn.transcripts import attachments_in
from ..waiting import countdown, waiting_for_person
from .access import NO_ACCESS, shut_out, situation
from .approvals import LIFETIME
from .catalog import Listed
from .decision import HARMLESS, Allow, Ask, Decision, Deny, Move, Policy, Situation, decide
from .origin import MustMove, Origin

if TYPE_CHECKING:
    from ..kernel import Kernel

LARGEST_ARGUMENTS = 2**20
LARGEST_RESULT = 2**20
RECEIPT_ARGUMENTS = 4000
EVERYONES = ("my_data", "forget_me", "stop_turn")
"""No policy, block or role keeps a member from these."""
IN_DOUBT = "The same call was cut off earlier, and may have taken effect. Check with a read tool before you repeat it."


class Refused(Problem):
    pass


async def execute(kernel: "Kernel", listed: Listed | str, arguments: Arguments, origin: Origin) -> Result:
    """Never raises for a refusal or a failure: those are results."""
    if isinstance(listed, str):
        if (found := kernel.catalog.tools(origin.place.server).get(listed)) is None:
            asker = await kernel.directory.asker(origin.member.id, origin.place)
            usable = kernel.catalog.usable(situation(kernel.settings, asker, origin.place)) if asker else []
            guess = nearest(listed[:64], [tool.name for tool in usable], 0.6)
            return Result(
                f"There is no tool {listed[:64]}." + (f" Did you mean {guess}?" if guess else ""), error=True
            )
        listed = found
    try:
        if len(msgspec.json.encode(arguments)) > LARGEST_ARGUMENTS:
            raise Problem("The arguments are over 1 MiB. Send less at a time.")
        execution = Execution(kernel, listed, listed.tool.validate(arguments), origin)
    except Problem as problem:
        return Result(kernel.redactor.text(str(problem)), error=True)
    except (RecursionError, UnicodeError):
        return Result("The arguments are nested too deeply, or are not valid text.", error=True)
    except Exception as error:
        kernel.fault(listed.plugin, f"{listed.tool.name} cannot check its arguments", error)
        return Result(f"{listed.tool.name} is broken. The owner can find the cause in the log.", error=True)
    return await execution.go()


class Execution:
    """Also the `Call` that the tool gets."""

    asker: Asker

    def __init__(self, kernel: "Kernel", listed: Listed, arguments: Arguments, origin: Origin) -> None:
        self._kernel, self._plugin, self._tool = kernel, listed.plugin, listed.tool
        self._arguments, self._origin, self._rules = arguments, origin, listed.tool.rules(arguments)
        self.id, self.bot = new_id(), kernel.bot(listed.plugin)
        self.place, self.message, self.ceiling, self.tainted = (
            origin.place,
            origin.message,
            origin.ceiling,
            origin.tainted,
        )
        self.turn = origin.driver.turn if origin.driver else None
        self._shown = self._without({*self._tool.secret, *self._tool.unrecorded})
        self._digest = sha256(
            msgspec.json.encode([self._tool.name, self.place.id, arguments], order="sorted")
        ).hexdigest()
        self._receipt = Receipt(
            id=self.id,
            created=kernel.clock.now(),
            member=origin.member.id,
            place=self.place.id,
            server=self.place.server,
            turn=self.turn.id if self.turn else None,
            tool=self._tool.name,
            effect=self._rules.effect,
            arguments=clip(self._shown, RECEIPT_ARGUMENTS),
            decision="allowed",
            approver=None,
            outcome="running",
            detail="",
            seconds=0,
        )
        self._written = self._read_untrusted = False

    def _without(self, hidden: Collection[str]) -> str:
        visible = {
            name: HIDDEN if name in hidden and value else value
            for name, value in self._arguments.items()
            if value is not None
        }
        return msgspec.json.encode(self._kernel.redactor.value(visible)).decode()

    async def go(self) -> Result:
        try:
            await self._admit()
            if self._rules.effect is not Effect.READ:
                await self._kernel.receipts.write(self._receipt, self._digest, self.place.parent)
                self._written = True
        except MustMove:
            raise
        except anyio.get_cancelled_exc_class():
            self._receipt = structs.replace(self._receipt, decision="denied")
            await self._end("refused", Result("The call was stopped before it ran.", error=True))
            raise
        except Exception as error:
            self._receipt = structs.replace(self._receipt, decision="denied")
            return await self._end("refused", self._failure(error))
        self._kernel.events.emit(CallStarted(self._receipt))
        return await self._run()

    async def _decide(self) -> Decision:
        origin, settings = self._origin, self._kernel.settings
        if (asker := await self._kernel.directory.asker(origin.member.id, self.place)) is None:
            return Deny(NO_ACCESS)
        self.asker = structs.replace(asker, name=origin.member.name or asker.name)
        if self._plugin == "core" and self._tool.name in EVERYONES:
            return decide(self._tool, self._rules, Situation(asker, self.place), Policy())
        if reason := shut_out(settings, asker, self.place):
            return Deny(reason)
        now = replace(
            situation(settings, asker, self.place, origin.ceiling),
            tainted=origin.tainted,
            can_move=origin.can_move,
            typed=origin.typed,
        )
        return decide(self._tool, self._rules, now, self._kernel.catalog.policy)

    async def _admit(self) -> None:
        decision = await self._decide()
        if isinstance(decision, Deny):
            raise Refused(decision.reason)
        if isinstance(decision, Move):
            raise MustMove
        await self._kernel.events.caught_up(self._plugin)
        if isinstance(decision := await self._reviewed(decision), Ask):
            await self._approve(decision.reason, await self._preview())

    async def _reviewed(self, decision: Ask | Allow) -> Ask | Allow:
        proposal = Proposal(
            self._tool, self._arguments, self._rules.effect, self.asker, self.place, self.tainted
        )
        for plugin, review in await self._kernel.hooks.gather("review_call", proposal=proposal):
            if review is FAILED or not isinstance(review, Review | None):
                raise Refused(f"The {plugin} plugin could not review the call, so it was refused.")
            if review and review.action == "deny":
                raise Refused(review.reason)
            decision = Ask(review.reason) if review else decision
        writes = self._rules.effect not in HARMLESS
        if writes and self.turn and await self._kernel.receipts.in_doubt(self._receipt, self._digest):
            raise Refused(IN_DOUBT)
        return Ask("You asked to approve it.") if self._origin.must_ask else decision

    async def _preview(self) -> str:
        if self._tool.preview is None:
            return ""
        with countdown(self._kernel.clock, self._tool.timeout):
            return as_result(await self._tool.preview(self, self._arguments)).text
        raise Refused(f"The dry run of {self._tool.name} took too long.")

    async def _approve(self, reason: str, preview: str) -> None:
        origin, kernel = self._origin, self._kernel
        approver = (
            kernel.config.owner.id if self._tool.host or self._rules.effect is Effect.MONEY else self.asker.id
        )
        place = origin.approve_in or self.place
        if approver == "local:owner" and not self.asker.owner:
            raise Refused("Only the owner can approve this, and no owner is set.")
        if approver != self.asker.id and not (place.server and await kernel.directory.asker(approver, place)):
            place, origin = (
                await kernel.directory.surface(approver).private_place(approver),
                replace(origin, approver=None),
            )
        elif approver != self.asker.id and origin.typed:
            # A command's own card is seen by its asker alone.
            origin = replace(origin, approver=None)
        approval = Approval(
            *(
                new_id(),
                self._tool.name,
                self._rules.effect,
                self.asker.member,
                approver,
                place,
                self._without(self._tool.secret),
            ),
            *(kernel.redactor.text(preview), reason, kernel.clock.now() + LIFETIME),
        )
        async with waiting_for_person():
            if origin.driver:
                await origin.driver.show(Waiting())
            answer = await kernel.approvals.request(
                approval, self._digest, origin.approver or kernel.directory.surface(place.id)
            )
        if origin.driver:
            await origin.driver.show(Working())
        if answer != "approved":
            raise Refused(
                "The call was denied, so nothing was done."
                if answer == "denied"
                else "Nobody approved the call in time, so nothing was done."
            )
        if isinstance(again := await self._decide(), Deny):
            raise Refused(again.reason)
        if not self._origin.typed:
            self._check_unchanged()
        self._receipt = structs.replace(self._receipt, decision="approved", approver=approver)

    def _check_unchanged(self) -> None:
        listed = self._kernel.catalog.tools(self.place.server).get(self._tool.name)
        if listed is None or listed.tool.rules(self._arguments) != self._rules:
            raise Refused(f"{self._tool.name} was changed or turned off while the call waited.")

    async def _run(self) -> Result:
        await self.progress("")
        began = anyio.current_time()
        cut_off: Literal["failed", "unknown"] = "failed" if self._rules.effect is Effect.READ else "unknown"
        try:
            with countdown(self._kernel.clock, self._tool.timeout) as timer:
                result = as_result(await self._tool.run(self, self._arguments))
        except anyio.get_cancelled_exc_class():
            await self._end(cut_off, Result("The call was stopped.", error=True), began)
            raise
        except Exception as error:
            failure = structs.replace(
                self._failure(error), untrusted=self._tool.untrusted or self._read_untrusted
            )
            return await self._end("failed", failure, began)
        if timer.ran_out:
            late = f"{self._tool.name} did not finish in {self._tool.timeout:g} seconds."
            return await self._end(cut_off, Result(late, error=True), began)
        result = structs.replace(
            result, untrusted=result.untrusted or self._tool.untrusted or self._read_untrusted
        )
        return await self._end("failed" if result.error else "done", result, began)

    def _failure(self, error: Exception) -> Result:
        if isinstance(cause := first_cause(error), Problem):
            return Result(str(cause), error=True)
        self._kernel.fault(self._plugin, f"the tool {self._tool.name} failed", error)
        return Result(
            f"{self._tool.name} failed ({type(cause).__name__}). The owner can find the cause in the log.",
            error=True,
        )

    async def _end(
        self,
        outcome: Literal["done", "failed", "refused", "unknown"],
        result: Result,
        began: float | None = None,
    ) -> Result:
        text = storable(result.text[:LARGEST_RESULT])
        result = structs.replace(result, text=self._kernel.redactor.text(text))
        start = clip(result.text, 200)
        receipt = structs.replace(
            self._receipt,
            outcome=outcome,
            detail=start if result.error or self._rules.effect not in HARMLESS else "",
            seconds=round(anyio.current_time() - began, 3) if began else 0,
        )
        with anyio.move_on_after(20, shield=True):
            try:
                if self._written:
                    await self._kernel.receipts.complete(receipt)
                else:
                    await self._kernel.receipts.write(receipt, self._digest, self.place.parent)
            except Unavailable as error:
                self._kernel.fault("core", "a receipt was not stored", error)
            self._kernel.events.emit(CallEnded(receipt))
            await self._activity("failed" if outcome == "unknown" else outcome, start)
        return result

    async def _activity(self, state: Literal["running", "done", "failed", "refused"], detail: str) -> None:
        if self._origin.driver:
            await self._origin.driver.show(
                Activity(self.id, self._tool.name, state, clip(self._shown, 300), detail)
            )

    async def attachments(self) -> list[Attachment]:
        if self._origin.driver:
            return self._origin.driver.attachments()
        return attachments_in(await self._kernel.transcripts.open_to(self.asker, self.place))

    async def progress(self, text: str) -> None:
        await self._activity("running", shown := clip(self._kernel.redactor.text(text), 200))
        if self._origin.progress and shown:
            await self._origin.progress(shown)

    async def confirm(self, text: str) -> None:
        await self._approve("The tool asks you to confirm.", text)

    async def invoke(self, name: str, arguments: Arguments, ceiling: Ceiling | None = None) -> Result:
        limit = self.ceiling & (ceiling or Ceiling()) & Ceiling(without=frozenset([self._tool.name]))
        inner = replace(
            self._origin, ceiling=limit, tainted=self.tainted, can_move=False, typed=False, must_ask=False
        )
        result = await execute(self._kernel, name, arguments, inner)
        self._read_untrusted |= result.untrusted
        self.tainted |= result.untrusted
        return result


def as_result(value: object) -> Result:
    match value:
        case Result():
            return value
        case str():
            return Result(value)
        case None:
            return Result("Done.")
    return Result(msgspec.json.encode(value).decode())
