"""The page that takes memories pasted from another assistant. It shows what would be saved before it saves."""

import asyncio

from starlette.responses import Response

from prompt_layers.errors import Invalid, MemstrataError
from prompt_layers.operations.facts import pasting
from prompt_layers.store.keys import digest
from proxy.routes.web.rivals import rival_finder
from proxy.routes.web.visit import Visit
from workers.importers.pasted import PastedText, read_pasted


async def show(visit: Visit, error: MemstrataError | None = None) -> Response:
    return await visit.show("paste", error=error, verdicts=None)


async def submit(visit: Visit) -> Response:
    return await (_save(visit) if "save" in visit.form else preview(visit))


async def preview(visit: Visit, error: MemstrataError | None = None) -> Response:
    try:
        pasted = await _read(visit)
    except Invalid as invalid:
        return await show(visit, invalid)
    verdicts = await pasting.preview_pasted(visit.context, await _paste(visit), pasted.memories)
    return await visit.show(
        "paste",
        error=error,
        verdicts=list(enumerate(verdicts)),
        others=pasted.others,
        text_digest=digest(8, visit.form["text"]),
    )


async def _save(visit: Visit) -> Response:
    numbered = {str(number): memory for number, memory in enumerate((await _read(visit)).memories)}
    insisted = {numbered[number] for number in visit.form.getlist("insist") if number in numbered}
    ticked = set(visit.form.getlist("take"))
    chosen = [memory for number, memory in numbered.items() if number in ticked or memory in insisted]
    if not chosen:
        return await preview(visit, Invalid("Tick at least one memory first."))
    outcome = await pasting.save_pasted(visit.context, await _paste(visit), chosen, insisted)
    saved = len(chosen) - len(outcome.left) - outcome.replaced
    if outcome.left:
        return await preview(visit, Invalid(f"Saved {saved} of {len(chosen)}. The rest are below, with the reasons."))
    return visit.go("/memory", done="pasted", count=saved, replaced=outcome.replaced)


async def _paste(visit: Visit) -> pasting.Paste:
    return pasting.Paste(visit.caller, str(visit.zone), await rival_finder(visit))


async def _read(visit: Visit) -> PastedText:
    pasted = await asyncio.to_thread(read_pasted, visit.form.get("text", ""), visit.context.clock())
    if not (pasted.memories or pasted.others):
        raise Invalid("Paste some text first.")
    return pasted
