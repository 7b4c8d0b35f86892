"""Who is asking, and what they may see and change."""

from dataclasses import dataclass
from typing import Literal

from prompt_layers import limits
from prompt_layers.errors import Forbidden, Invalid
from prompt_layers.records import Fact, Owner

DEFAULT_APP = "default"
DEFAULT_USER = "default"

Mode = Literal["on", "read", "off"]
Authority = Literal["admin", "app", "user"]


@dataclass(frozen=True, slots=True)
class Caller:
    """Open mode and the command line have the admin's authority."""

    owner: Owner
    scope: str = ""
    authority: Authority = "admin"
    confined: bool = False
    """The key is bound to `scope`."""
    key_id: str = "open"
    """Names the key in the origin of what it writes."""
    member: str | None = None
    """If the owner is a team: the user who acts, and becomes the author of what is added."""

    def __post_init__(self) -> None:
        check_id("app", self.owner.app)
        check_id("user", self.owner.user)
        if self.scope:
            check_id("scope", self.scope)

    @property
    def scopes(self) -> tuple[str, ...]:
        """The scopes that it sees, its own first."""
        return (self.scope, "") if self.scope else ("",)

    @property
    def trusted(self) -> bool:
        """It may write and remove `system` facts."""
        return self.authority != "user"

    def may_change(self, scope: str) -> bool:
        return scope == self.scope or (scope == "" and not self.confined)

    def has_say_over(self, fact: Fact) -> bool:
        """Whether the fact's source and author let it change the fact."""
        if self.trusted:
            return True
        return fact.source != "system" and (not self.owner.is_team or fact.author == self.member)

    def require_change(self, scope: str) -> None:
        if not self.may_change(scope):
            raise Forbidden(f"This key may change only the records of scope {self.scope!r}.")

    def require_whole_user(self, action: str) -> None:
        if self.confined:
            raise Forbidden(f"A key that is bound to a scope may not {action}.")

    def require_admin(self, action: str) -> None:
        if self.authority != "admin":
            raise Forbidden(f"Only the admin key may {action}.")


def check_id(what: str, value: str) -> str:
    if not 0 < len(value) <= limits.ID_CHARS:
        raise Invalid(f"The {what} id must have 1 to {limits.ID_CHARS} characters; this one has {len(value)}.")
    if not value.isascii() and any("\ud800" <= char <= "\udfff" for char in value):
        raise Invalid(f"The {what} id is not valid Unicode.")
    return value
