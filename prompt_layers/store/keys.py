"""The names of things in Redis. The Lua scripts build the same names from a user's prefix."""

from hashlib import blake2b

from prompt_layers.records import Owner

BUCKETS = 1024

STORE = "memstrata:store"
"""A hash: the format version, the secret behind keyed hashes, and whether there ever was an access key."""
ACCESS_KEYS = "memstrata:keys"
SESSION = "memstrata:session:"
"""Followed by the hash of a cookie of the web page."""
DELETIONS = "memstrata:deletions"
WAKE_UPS = "memstrata:due"
"""A channel: a task's name and when it is due."""
WORKERS = "memstrata:workers"
"""A sorted set: the workers' names, by when each counts as gone."""
SCHEDULE = "memstrata:schedule"
"""A hash: the last nightly run, and the index that conversations were last listed for."""
WORKER_TOKENS = "memstrata:worker_tokens:"
"""Followed by a day's number: what the worker model spent on it."""


def digest(size: int, *parts: str) -> str:
    """`size` hexadecimal digits. Each part goes in with its length, so no two lists of parts read alike."""
    data = "".join(f"{len(part)}:{part}" for part in parts)
    return blake2b(data.encode(errors="surrogatepass"), digest_size=size // 2).hexdigest()


def uid_of(owner: Owner) -> str:
    if owner.is_team:
        # The first digits choose the bucket, so an app's teams share one.
        return app_tag(owner.app)[:4] + digest(28, "team", owner.app, owner.user)
    return digest(32, owner.app, owner.user)


def app_tag(app: str) -> str:
    return digest(32, app)


def scope_tag(scope: str) -> str:
    return digest(16, scope) if scope else ""


def conversation_ref(scope: str, conversation_id: str) -> str:
    return digest(16, scope, conversation_id)


def buried_field(name: str, scope: str) -> str:
    """Where a deleted turn's hash stands in `buried`. `bury_marks` in change.lua builds the same."""
    return f"{name}:{scope_tag(scope)}"


def bucket_of(uid: str) -> int:
    return int(uid[:4], 16) % BUCKETS


class BucketKeys:
    """What is listed across users. All keys of a bucket share its hash tag, and so one cluster slot."""

    def __init__(self, bucket: int) -> None:
        self.prefix = f"ms:{{{bucket}}}:"
        self.users = self.prefix + "users"
        """A set of uids."""
        self.due = self.prefix + "due"
        """A sorted set: the names of pending tasks, by when they may start."""
        self.fresh = self.prefix + "fresh"
        """A sorted set: the uids with messages that their insights have not seen, by the insights' age."""
        self.unpurged = self.prefix + "unpurged"
        """A sorted set: `uid:ref:nonce` for each conversation of which Milvus may hold deleted turns."""
        self.oldest = self.prefix + "oldest"
        """A sorted set: uids, by a time before which none of their conversations ended."""
        self.oldest_verbatim = self.prefix + "oldest_verbatim"
        """The same for the conversations that still have their messages."""
        self.team_apps = self.prefix + "team_apps"
        """A set: the tags of the apps that have teams. Every bucket has a copy, which its users' turns read."""


class TeamKeys:
    """An app's teams and their members, all in one bucket. lua/teams.lua builds the same names."""

    def __init__(self, app: str) -> None:
        tag = app_tag(app)
        self.prefix = f"{BucketKeys(bucket_of(tag)).prefix}teams:{tag}:"
        self.versions = self.prefix + "versions"
        """A hash: for each team, a value that changes with its facts."""
        self.announced = self.prefix + "announced"
        """Set once every bucket's `team_apps` has the app."""
        self._app = app

    def members(self, team: str) -> str:
        """A sorted set of users' ids. It alone says who is a member."""
        return f"{self.prefix}members:{team}"

    def joined(self, user: str) -> str:
        """A set: the user's teams, and perhaps some that were deleted since."""
        return f"{self.prefix}joined:{uid_of(Owner(self._app, user))}"

    def authored(self, user: str) -> str:
        """A set: the teams that may hold facts by this user."""
        return f"{self.prefix}authored:{uid_of(Owner(self._app, user))}"


class UserKeys:
    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.bucket = BucketKeys(bucket_of(uid))
        self.prefix = f"{self.bucket.prefix}{uid}:"
        self.account = self.prefix + "account"

    def named(self, name: str) -> str:
        """One of the user's fixed keys. `erase` in change.lua lists them all."""
        return self.prefix + name

    def scoped(self, name: str, scope: str) -> str:
        return f"{self.prefix}{name}:{scope_tag(scope)}"

    def conversation(self, ref: str) -> str:
        return f"{self.prefix}c:{ref}"

    def turns(self, ref: str) -> str:
        return f"{self.prefix}t:{ref}"

    def rounds(self, ref: str) -> str:
        return f"{self.prefix}r:{ref}"

    def vectors(self, ref: str) -> str:
        return f"{self.prefix}v:{ref}"
