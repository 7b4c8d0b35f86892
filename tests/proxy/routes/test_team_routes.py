import json
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.proxy.routes.test_mcp import connected
from tests.support.keyed import ADMIN, address

PAGE = Path(__file__).parents[3] / "docs/teams.md"


@pytest.fixture
def team(user):
    name = f"team-{uuid.uuid4().hex[:8]}"
    user.memory("PUT", f"/teams/{name}/members/{user.name}")
    return name


def texts(user, team):
    return [fact["text"] for fact in user.memory("GET", f"/facts?team={team}")["data"]]


def test_the_manuals_requests_work(keyed):
    app = uuid.uuid4().hex
    script = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)[1]
    script = script.replace("curl", "curl -sf --noproxy '*' -w '\\n'").replace("localhost:8400", keyed.product.url)
    variables = os.environ | {"APP_KEY": keyed.key(app=app)}
    done = subprocess.run(["sh", "-ec", script], env=variables, capture_output=True, text=True, check=True)
    [fact] = json.loads(done.stdout.splitlines()[-1])["data"]
    assert fact["author"] == "ann"
    ann = keyed.product.user("ann", key=keyed.key(app=app, user="ann"))
    assert ann.memory("GET", "/teams")["data"] == [{"id": "board", "members": 1}, {"id": "everyone", "members": None}]
    assert texts(ann, "everyone") == ["The plan costs 45 euros."]


def test_a_users_key_reaches_only_its_own_teams_and_manages_none(keyed, user, team):
    member = keyed.product.user(user.name, key=keyed.key(user=user.name))
    outsider = keyed.product.user("eve", key=keyed.key(user="eve"))
    fact = member.memory("POST", "/facts", {"text": "We deploy on Tuesdays.", "team": team})
    member.memory("PATCH", f"/facts/{fact['id']}?team={team}", {"text": "We deploy on Mondays."})
    assert [each["user"] for each in member.memory("GET", f"/teams/{team}/members")["data"]] == [user.name]
    for path in (f"/facts?team={team}", f"/facts/{fact['id']}?team={team}", f"/teams/{team}/members"):
        assert outsider.request("GET", f"/v1/memory{path}").status_code == 404
    for method, path in (
        ("PUT", f"/teams/{team}/members/eve"),
        ("DELETE", f"/teams/{team}"),
        ("GET", f"/export?team={team}"),
    ):
        assert member.request(method, f"/v1/memory{path}").status_code == 403
    assert user.request("DELETE", f"/v1/memory?team={team}").status_code == 400
    assert user.request("POST", "/v1/memory/facts", {"text": "We use Go.", "team": ""}).status_code == 400
    assert user.memory("DELETE", f"/teams/{team}?dry_run=true")["deleted"]["facts"] == 2
    assert texts(member, team) == ["We deploy on Mondays."]


async def test_mcp_changes_a_teams_facts(user, team):
    async with connected(user) as client:

        async def edit(**arguments):
            return (await client.call_tool("memory_user_edits", arguments)).content[0].text

        await edit(command="add", text="We deploy on Tuesdays.", team=team)
        [fact] = user.memory("GET", f"/facts?team={team}")["data"]
        assert fact["id"] in await edit(command="view")
        await edit(command="replace", id=fact["id"], text="We deploy on Mondays.", team=team)
        assert texts(user, team) == ["We deploy on Mondays."]
        await edit(command="remove", id=fact["id"], team=team)
        assert not texts(user, team)
        assert (await edit(command="add", text="We use Go.", team="everyone")).startswith("Error:")


def test_the_page_shows_and_changes_a_teams_facts(keyed, user, team):
    visitor = keyed.visitor(keyed.key(user=user.name))
    page = address("/memory", user, team=team)
    assert f"team={team}" in visitor.get(address("/memory", user)).text
    saved = visitor.post(page, data={"action": "add", "text": "We deploy on Tuesdays."})
    assert f"By {user.name}" in visitor.get(saved.headers["location"]).text
    assert "We deploy on Tuesdays." in keyed.visitor(ADMIN).get(address("/", user)).text
    [fact] = user.memory("GET", f"/facts?team={team}")["data"]
    form = {"kind": "fact", "target": fact["id"]}
    assert f"team={team}" in visitor.post(address("/delete", user, team=team), data=form).text
    visitor.post(address("/delete", user, team=team), data=form | {"confirmed": "yes"})
    assert not texts(user, team)
    user.memory("DELETE", f"/teams/{team}/members/{user.name}")
    assert visitor.get(page).status_code == 404
