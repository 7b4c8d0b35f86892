"""The Insights pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from starlette.responses import Response

from prompt_layers import limits
from prompt_layers.errors import NotFound
from prompt_layers.operations import insights
from prompt_layers.records import Insight
from proxy.routes.web.empty_views import why_empty
from proxy.routes.web.visit import Visit
from workers import control

_REFRESH_SECONDS = 20
_DAY = 86_400
_TICKS = 4


@dataclass(frozen=True, slots=True)
class Timeline:
    start: float
    end: float
    ticks: Sequence[tuple[float, str]]

    def percent(self, moment: float) -> float:
        return round(100 * min(max((moment - self.start) / (self.end - self.start), 0), 1), 2)


def timeline(found: Sequence[Insight], now: float, zone: tzinfo) -> Timeline:
    """Up to today while a theme goes on; an old history would otherwise be a sliver at the left."""
    end = now if any(each.ongoing for each in found) else min(max(each.last_seen for each in found), now)
    start = min(*(each.first_seen for each in found), end - 7 * _DAY)
    first = datetime.fromtimestamp(start, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [first + timedelta(days=number) for number in range(1, int((end - first.timestamp()) // _DAY) + 1)]
    months = [day for day in days if day.day == 1]
    marks, form = (months, "{0:%b %Y}") if len(months) >= 3 else (days, "{0.day} {0:%b}")
    step = -(-len(marks) // _TICKS)
    return Timeline(start, end, [(day.timestamp(), form.format(day)) for day in marks[step // 2 :: step]])


async def _insights(visit: Visit) -> Sequence[Insight]:
    return (await insights.list_insights(visit.context, visit.caller, limit=limits.PAGE_ITEMS)).items


async def show_insights(visit: Visit) -> Response:
    found = await _insights(visit)
    return await visit.show(
        "insights",
        insights=found,
        why=None if found else await why_empty(visit, "insights"),
        timeline=timeline(found, visit.context.clock(), visit.zone) if found else None,
        account=await visit.context.store.user(visit.caller.owner).account(),
    )


async def show_insight(visit: Visit) -> Response:
    insight = next((each for each in await _insights(visit) if each.id == visit.query("id")), None)
    if insight is None:
        error = NotFound("There is no such insight.")
        return await visit.show("gone", error=error, thing="insight", why=await why_empty(visit, "insights"))
    return await visit.show(
        "insight",
        insight=insight,
        messages=await insights.insight_messages(visit.context, visit.caller, insight.id, 100),
    )


async def refresh(visit: Visit) -> Response:
    alive = (await control.status(visit.context)).workers
    done = await control.refresh(visit.context, visit.caller, _REFRESH_SECONDS if alive else 0)
    return visit.go("/insights", done="refreshed" if done else "pending" if alive else "unattended")
