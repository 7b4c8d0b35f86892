"""The models that proxies have lately stepped down for, kept for the operator to see. No user's text is kept here."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from prompt_layers.store.connection import Connection

Step = Literal["full", "no_thinking", "no_tools", "layers_in_user_message", "own_request"]
"""How much of memory a request carries, from all to none."""

_KEY = "memstrata:step_downs"
"""A sorted set: the records, by when each last happened."""
_MOST = 100
_SECONDS = 86_400
_ACCEPTED: dict[Step, str] = {
    "full": "with all of memory",
    "no_thinking": "without the model's earlier reasoning",
    "no_tools": "without the memory tools",
    "layers_in_user_message": "with the layers in the first user message and no memory tools",
    "own_request": "without memory",
}


@dataclass(frozen=True, slots=True)
class StepDown:
    model: str
    step: Step
    """The one that worked."""
    status: int
    """Of the last refusal. Its words are not kept, since they may quote the request."""
    path: str
    features: tuple[str, ...] = ()
    """What set the request apart, in fixed words."""

    @property
    def reason(self) -> str:
        request = f"/v1{self.path}"
        if self.features:
            request += f" ({', '.join(self.features)})"
        return f"{self.model} answered {self.status} to {request}, and accepted it {_ACCEPTED[self.step]}."


async def note_step_down(connection: Connection, step_down: StepDown, now: float) -> None:
    async with connection.session(chat=True) as redis:
        pipeline = redis.pipeline(transaction=False)
        pipeline.zadd(_KEY, {msgspec.json.encode(step_down): now})
        pipeline.zremrangebyrank(_KEY, 0, -_MOST - 1)
        pipeline.expire(_KEY, _SECONDS)
        await pipeline.execute()


async def recent_step_downs(connection: Connection, now: float) -> list[StepDown]:
    """Those of the last day, newest first."""
    async with connection.session() as redis:
        found = await redis.zrevrangebyscore(_KEY, "+inf", now - _SECONDS)
    return [msgspec.json.decode(each, type=StepDown) for each in found]
