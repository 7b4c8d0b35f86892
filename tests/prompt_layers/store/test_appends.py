import asyncio

from prompt_layers.store.appends import appending_to, note_taken, taken_among


async def test_of_simultaneous_appends_one_takes_an_id_and_only_in_its_conversation(context, caller):
    user = context.store.user(caller.owner)

    async def take(ref):
        async with appending_to(user, ref):
            is_new = not await taken_among(user, ref, ["m1"])
            await note_taken(user, ref, ["m1"], context.clock())
        return is_new

    assert sorted(await asyncio.gather(take("a"), take("a"), take("a"))) == [False, False, True]
    assert await take("b")
