"""Posts, imports and merges are failed at every commit and run again, or overtaken there by a deletion."""

import contextlib
import itertools
import json
import re
import uuid

import pytest

from prompt_layers.errors import NotFound, StoreUnavailable, UserErased
from prompt_layers.operations.account import merging, profile_writing, settings
from prompt_layers.operations.conversations import ingesting
from prompt_layers.operations.forgetting import deleting, erasing
from prompt_layers.records import Citation, Insight, Owner
from tests.support.commits import at_commit, fail
from tests.support.exports import START, chatgpt, claude, open_webui, said, write
from workers.importers.run import import_history

LONG = [text for number in range(5) for text in (f"Question {number}?", f"Answer {number}.")]
KINDS = ["post", "chatgpt", "claude", "open_webui", "restore", "merge"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(ingesting, "MOST_TURNS", 2)
    monkeypatch.setattr(merging, "MOST_TURNS", 2)
    monkeypatch.setattr(profile_writing, "MOST_RECORDS", 2)


def someone(person):
    return person.having(owner=Owner("default", uuid.uuid4().hex))


async def lived_in(person):
    await person.post(*LONG, id="long", title="Questions", created_at=START)
    await person.post("My parrot is called Quillon. Why is the sky blue?", "Light.", id="cut", created_at=START + 1)
    await person.having(scope="board").post("Who supplies us?", "Halvorsen.", id="board", created_at=START + 2)
    await deleting.forget(person.context, person.caller, "Quillon")
    for text in ("I live in Lyon.", "I live in Porto.", "I play the oboe.", "I keep bees."):
        await person.add(text, replace=True)
    await person.quote_all()
    change = person.store.change(await person.store.account())
    change.put_insights([Insight("ins_1", "Asks questions.", "", "high", 1, 2, False, (Citation("long", "m1"),))])
    change.dismiss([Citation("long", "m2")])
    await change.commit()
    await settings.change_settings(person.context, person.caller, {"infer": False})
    return person


async def prepared(kind, person, path):
    """A target that has some facts of its own, the source of a merge, and the operation."""
    target, source = someone(person), someone(person)
    await target.add("I live in Oslo.")
    await target.add("I play the oboe.")
    if kind in ("restore", "merge"):
        await lived_in(source)
    saving = [said("assistant", text, recipient="bio") for text in ("Keeps bees.", "Has a red bicycle.")]
    documents = {
        "chatgpt": [chatgpt("long", *LONG), chatgpt("notes", "Note this.", *saving)],
        "claude": [claude("long", *LONG), claude("other", "Hi", "Hello")],
        "open_webui": [open_webui("long", *LONG), open_webui("other", "Hi", "Hello")],
        "restore": (await source.export()).encode(),
    }
    write(path, documents.get(kind, []))

    async def run():
        if kind == "post":
            return await target.post(*LONG, id="long")
        if kind == "merge":
            return await merging.merge_users(target.context, target.caller, source.caller.owner)
        return await import_history(target.context, target.caller, path)

    return target, source, run


async def state(person):
    """The export, without what differs between two runs: the user, the ids of facts and the test's times."""
    document = json.loads(await person.export()) | {"user": None}
    texts = {fact["id"]: fact["text"] for fact in document["facts"]}
    text = re.sub(r"fact_\w{12}", lambda match: texts[match[0]], json.dumps(document))
    return json.loads(re.sub(r'"2026-[^"]+"', '"today"', text))


@pytest.mark.parametrize("landed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_failure_at_any_commit_is_mended_by_running_again(person, tmp_path, kind, landed):
    target, _, run = await prepared(kind, person, tmp_path / "export.json")
    await run()
    undisturbed = await state(target)
    for number in itertools.count():
        target, source, run = await prepared(kind, person, tmp_path / "export.json")
        before = await state(source)
        with at_commit(number, fail, landed=landed) as reached, contextlib.suppress(StoreUnavailable):
            await run()
        if not reached:
            break
        assert await state(source) == before or await state(target) == undisturbed, number
        is_merged = kind == "merge" and (await source.store.account()).created_at is None
        with pytest.raises(NotFound) if is_merged else contextlib.nullcontext():
            await run()
        assert await state(target) == undisturbed, number
        if kind == "merge":
            assert (await source.store.account()).created_at is None
            assert (await target.post("Where is Quillon?", created_at=START)).status == "deleted"
    assert number >= 3


@pytest.mark.parametrize("kind", KINDS)
async def test_nothing_is_written_after_an_erasure_at_any_commit(person, tmp_path, kind):
    for number in itertools.count():
        target, source, run = await prepared(kind, person, tmp_path / "export.json")
        before = await state(source)

        async def erase(target=target):
            await erasing.erase(target.context, target.caller)

        stopped = False
        with at_commit(number, erase) as reached:
            try:
                await run()
            except UserErased:
                stopped = True
        if not reached:
            break
        assert (await target.store.account()).created_at is None and await target.transcripts() == [], number
        assert stopped or kind == "merge"
        if await state(source) == before:
            await run()
            assert LONG in await target.transcripts()


@pytest.mark.parametrize("kind", KINDS)
async def test_a_conversation_that_is_deleted_at_any_commit_stays_deleted(person, tmp_path, kind):
    deletions = []
    for number in itertools.count():
        target, _, run = await prepared(kind, person, tmp_path / "export.json")

        async def delete(target=target, number=number):
            with contextlib.suppress(NotFound):
                await deleting.delete_conversation(target.context, target.caller, "long")
                deletions.append(number)

        with at_commit(number, delete) as reached:
            await run()
        if not reached:
            break
        assert number not in deletions or "Question " not in await target.raw(), number
    assert len(deletions) >= 2


async def test_a_memory_goes_with_a_conversation_that_is_deleted_before_the_end_of_the_import(person, tmp_path):
    notes = chatgpt("notes", "Note this.", said("assistant", "Keeps bees.", recipient="bio"))
    path = write(tmp_path / "export.json", [notes, chatgpt("other", "Hi")])
    with at_commit(1, lambda: deleting.delete_conversation(person.context, person.caller, "notes")):
        report = await import_history(person.context, person.caller, path)
    assert await person.facts() == [] and report.skipped == {"saved memory: its conversation was deleted": 1}


async def test_what_reaches_the_source_at_any_commit_of_a_merge_is_moved_too(person, tmp_path):
    for number in itertools.count():
        target, source, run = await prepared("merge", person, tmp_path / "export.json")
        with at_commit(number, lambda source=source: source.say("Remember that I own a canoe.")) as reached:
            await run()
        if not reached:
            break
        assert "I own a canoe." in await target.facts(), number
        assert ["Remember that I own a canoe.", "Noted."] in await target.transcripts(), number


async def test_a_merge_stops_when_its_source_is_erased(person, tmp_path):
    target, source, run = await prepared("merge", person, tmp_path / "export.json")
    with at_commit(0, lambda: erasing.erase(source.context, source.caller)), pytest.raises(UserErased):
        await run()
    assert await target.transcripts() == [] and "I keep bees." not in await target.facts()


async def test_a_conversation_that_is_deleted_from_the_source_at_any_commit_is_not_in_the_target(person, tmp_path):
    for number in itertools.count():
        target, source, run = await prepared("merge", person, tmp_path / "export.json")
        deleted = []

        async def delete(source=source, deleted=deleted):
            with contextlib.suppress(NotFound):
                deleted.append(await deleting.delete_conversation(source.context, source.caller, "long"))

        with at_commit(number, delete) as reached:
            await run()
        if not reached:
            break
        assert not deleted or "Question " not in await target.raw(), number
