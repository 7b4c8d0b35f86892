import pytest

from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, StoreUnavailable, Unauthorized
from prompt_layers.operations.account import keys
from prompt_layers.records import Owner
from proxy.auth.identity import ADMIN, OPEN, Access, Gate, caller_for, header
from proxy.server.embedded.lease import lease

LOCAL = {"host": "127.0.0.1:8400"}


@pytest.fixture
def own_store(tmp_path):
    """A key closes a store for good, so these tests cannot share one."""
    with lease(tmp_path / "store") as held:
        yield held.url


@pytest.mark.parametrize(
    "foreign",
    [
        {"host": "elsewhere.example"},
        {"host": "127.0.0.1.elsewhere.example"},
        {"host": "["},
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"origin": "http://localhost:3000"},
        {"origin": "http://127.0.0.1:3000"},
        {"x-forwarded-for": "203.0.113.9"},
        {"x-forwarded-proto": "https"},
        {"via": "1.1 Caddy"},
    ],
)
async def test_open_mode_refuses_what_comes_from_elsewhere(context, foreign):
    assert await Gate(context).admit(LOCAL | {"origin": "http://127.0.0.1:8400"}, "") is OPEN
    with pytest.raises(Forbidden):
        await Gate(context).admit(LOCAL | foreign, "")


async def test_the_admin_key_or_another_address_closes_open_mode(make_context):
    assert await Gate(await make_context(api_key="sesame")).admit(LOCAL, "sesame") is ADMIN
    for config in ({"api_key": "sesame"}, {"host": "192.0.2.1"}):
        with pytest.raises(Unauthorized):
            await Gate(await make_context(**config)).admit(LOCAL, "wrong")


async def test_a_store_that_had_a_key_never_opens_again(make_context, own_store):
    context = await make_context(redis_url=own_store)
    gate = Gate(context)
    assert await gate.admit(LOCAL, "") is OPEN
    secret, key = await keys.create_key(context, user="ann", app=None, scope=None)
    assert (await gate.admit(LOCAL, secret)).user == "ann"
    await keys.revoke_key(context, key.id)
    for each in (gate, Gate(await make_context(redis_url=own_store))):
        with pytest.raises(Unauthorized):
            await each.admit(LOCAL, "")


async def test_a_checked_key_outlives_redis_for_a_while_and_an_unchecked_one_is_refused(make_context, tmp_path, clock):
    with lease(tmp_path / "store") as held:
        context = await make_context(redis_url=held.url)
        used, unused = [(await keys.create_key(context, user=name, app=None, scope=None))[0] for name in ("ann", "bob")]
        checker = keys.KeyChecker(context, clock)
        assert await checker.check(keys.hashed(used))
        assert not await Gate(context).is_open()
    clock.advance(14 * 60)
    assert (await checker.check(keys.hashed(used))).user == "ann"
    with pytest.raises(StoreUnavailable):
        await checker.check(keys.hashed(unused))
    clock.advance(2 * 60)
    with pytest.raises(StoreUnavailable):
        await checker.check(keys.hashed(used))

    restarted = MemoryContext.create(context.config)
    with pytest.raises(StoreUnavailable):
        await Gate(restarted).admit(LOCAL, "")
    await restarted.close()


def test_a_key_binds_its_user_app_and_scope():
    access = Access("user", "key_1", "shop", "ann", "billing")
    caller = caller_for(access, None, None, None)
    assert (caller.owner, caller.scope, caller.confined) == (Owner("shop", "ann"), "billing", True)
    for named in (("bob", None, None), (None, "other", None), (None, None, "sales")):
        with pytest.raises(Forbidden):
            caller_for(access, *named)


def test_an_apps_key_that_names_no_user_has_no_memory():
    assert caller_for(Access("app", "key_1", "shop"), None, None, None) is None
    assert caller_for(ADMIN, None, None, None).owner == Owner("default", "default")


def test_a_header_is_read_as_utf8_and_a_placeholder_as_absent():
    assert header({"h": "Зоя".encode().decode("latin-1")}, "h") == "Зоя"
    assert [header({"h": value}, "h") for value in ("", "{{USER}}", "{sam}")] == [None, None, "{sam}"]
