"""The kinds of background work. A task is one kind for one user, and names the user only by hash."""

from typing import Literal, NamedTuple, Self, get_args

Kind = Literal["digest", "index", "model", "review", "tidy", "insights", "retention", "refresh"]
KINDS: tuple[Kind, ...] = get_args(Kind)

LISTS: dict[Kind, str] = {
    "digest": "pending",
    "index": "unindexed",
    "model": "unmodelled",
    "review": "unreviewed",
    "tidy": "untidied",
}
"""These kinds work through a sorted set of the user's, by when each item is due.

The items are conversations; for `review` they are facts, and for `tidy` the tags of scopes.
"""

BATCH_SECONDS = 2.0
"""A turn's work waits this long, so that a burst of turns is one job."""


class Task(NamedTuple):
    uid: str
    kind: Kind

    @property
    def name(self) -> str:
        """Its member in the bucket's due set."""
        return self.uid if self.kind == "digest" else f"{self.uid}:{self.kind}"

    @classmethod
    def named(cls, name: str) -> Self | None:
        """None for a kind that this release does not know."""
        uid, _, suffix = name.partition(":")
        return next((cls(uid, kind) for kind in KINDS if kind == (suffix or "digest")), None)
