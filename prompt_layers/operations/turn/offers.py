"""Offers: what the previous turn proposed is carried out if the reply asked about it and the user says a plain yes."""

from collections.abc import Sequence

from prompt_layers import limits
from prompt_layers.caller import Caller
from prompt_layers.chat import ChatRequest
from prompt_layers.context import MemoryContext
from prompt_layers.fingerprints import Fingerprinter
from prompt_layers.language import answers, intent
from prompt_layers.matching import history
from prompt_layers.operations.turn import commands
from prompt_layers.operations.turn.commands import Notice
from prompt_layers.records import Offer, PendingOffers
from prompt_layers.store.turn_state import read_offers


def pending(offers: Sequence[Offer], scope: str, said: str, reply: str, now: float) -> PendingOffers | None:
    """`said` is the keyed hash of the user's message."""
    asked = tuple(answers.asks_about(reply, offer) for offer in offers)
    return PendingOffers(tuple(offers), scope, said, asked, now) if offers else None


async def settle(
    context: MemoryContext,
    caller: Caller,
    fingerprinter: Fingerprinter,
    request: ChatRequest,
    ref: str,
    said: str,
    *,
    dry_run: bool,
) -> list[Notice]:
    """For a message that may be a yes. Gives no notice if nothing was waiting for one."""
    waiting = await read_offers(context.store.user(caller.owner))
    current = {
        each_ref: each
        for each_ref, each in waiting.items()
        if each.scope == caller.scope and each.at > context.clock() - limits.OFFER_SECONDS
    }
    *earlier, _ = history.exchanges(request.items, 2)[0]
    previous = earlier[-1] if earlier and earlier[-1].said is not None else None
    reply = "\n".join(previous.replies[-1:]) if previous else ""
    if previous and not request.appended:
        # The history shows what the user answered, even where the conversation is not recognised.
        said_before = fingerprinter.hash(previous.said or "")
        unstored = not (await context.store.user(caller.owner).account()).switches.chat_history
        found = [each for name, each in current.items() if each.said == said_before and (name == ref or unstored)]
        offers = max(found, key=lambda each: each.at).offers if found else ()
        asked = [answers.asks_about(reply, offer) for offer in offers]
    else:
        offers = current[ref].offers if ref in current else ()
        asked = list(current[ref].asked) if offers else []

    notices = []
    for offer, was_asked in zip(offers, asked, strict=True):
        if was_asked and answers.is_yes(said, offer, reply):
            notices.append(await commands.carry_out(context, caller, offer, request.client.timezone, dry_run=dry_run))
        else:
            notices.append(Notice("unconfirmed"))
    if not offers and previous and _was_asked_to_forget(previous.said or "", previous.replies):
        # The offer has lapsed. The model, which asked, must not take the yes for a deletion.
        notices.append(Notice("unconfirmed"))
    return list(dict.fromkeys(notices))


def _was_asked_to_forget(said: str, replies: Sequence[str]) -> bool:
    forgets = [each for each in intent.detect(said) if isinstance(each, intent.Forget)]
    return any(answers.asks_about("\n".join(replies[-1:]), answers.offer_for(each.target)) for each in forgets)
