"""Storing a user's new set of insights."""

from collections.abc import Sequence

from prompt_layers.records import Account, Insight
from prompt_layers.store.user import UserStore


async def save_insights(
    user: UserStore, account: Account, made: Sequence[Insight], previous: Sequence[Insight], *, complete: bool
) -> None:
    """`made` takes the place of `previous`. Unless it is `complete`, the user stays on the nightly run's list."""
    kept = {insight.id for insight in made}
    changed = [insight for insight in made if insight not in previous]
    change = user.change(account)
    change.put_insights(changed, [insight.id for insight in previous if insight.id not in kept])
    if complete:
        change.insights_made(found=bool(made))
    await change.commit()
