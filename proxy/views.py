"""What the memory and debug routes answer, and what the commands print with `--json`."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from prompt_layers import limits, records
from prompt_layers.chat import LayerName, LeftOut
from prompt_layers.operations.account import users
from prompt_layers.operations.conversations import search, transcripts
from prompt_layers.operations.forgetting import deletion
from prompt_layers.operations.pages import Page
from prompt_layers.operations.teams.members import Team as ListedTeam
from prompt_layers.operations.turn import inspecting
from prompt_layers.records import Confidence, FactKind, FactStatus, Origin, Role, Source

T = TypeVar("T")
Record = TypeVar("Record")


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class Error(BaseModel):
    error: ErrorDetail


class List(BaseModel, Generic[T]):
    object: Literal["list"] = "list"
    data: list[T]
    has_more: bool = Field(default=False, description="If so, send the last item's `id` as `after`.")

    @classmethod
    def of(cls, page: Page[Record], view: Callable[[Record], T]) -> Self:
        return cls(data=[view(item) for item in page.items], has_more=page.has_more)


class Fact(BaseModel):
    id: str
    text: str
    kind: FactKind
    source: Source
    key: str | None
    scope: str | None
    status: FactStatus
    superseded_by: str | None
    origins: list[Origin]
    created_at: datetime
    confirmed_at: datetime
    expires_at: datetime | None
    author: str | None = Field(description="The user who gave it to a team.")

    @classmethod
    def of(cls, fact: records.Fact, now: float) -> Self:
        return cls(
            id=fact.id,
            text=fact.text,
            kind=fact.kind,
            source=fact.source,
            key=fact.key,
            scope=fact.scope or None,
            status=fact.status(now),
            superseded_by=fact.superseded_by,
            origins=list(fact.origins),
            created_at=moment(fact.created_at),
            confirmed_at=moment(fact.confirmed_at),
            expires_at=None if fact.expires_at is None else moment(fact.expires_at),
            author=fact.author,
        )


class Message(BaseModel):
    id: str
    role: Role
    content: str
    created_at: datetime

    @classmethod
    def of(cls, message: records.Message, **more: Any) -> Self:
        return cls(
            id=message.id, role=message.role, content=message.text, created_at=moment(message.created_at), **more
        )


class Passage(Message):
    conversation_id: str


class Conversation(BaseModel):
    id: str
    title: str | None
    scope: str | None
    created_at: datetime
    updated_at: datetime
    archived: bool = Field(description="Its older messages were dropped for age, and its summary stands for them.")

    @classmethod
    def of(cls, conversation: records.Conversation, **more: Any) -> Self:
        return cls(
            id=conversation.id,
            title=transcripts.title_of(conversation),
            scope=conversation.scope or None,
            created_at=moment(conversation.created_at),
            updated_at=moment(conversation.updated_at),
            archived=conversation.archived > 0,
            **more,
        )


class Transcript(Conversation):
    messages: list[Message]

    @classmethod
    def holding(cls, conversation: records.Conversation, messages: Iterable[records.Message]) -> Self:
        return cls.of(conversation, messages=[Message.of(each) for each in messages])


class StoredConversation(Transcript):
    status: Literal["created", "updated", "unchanged", "deleted"] = Field(
        description="`deleted`: it was deleted or forgotten earlier, and stays so."
    )
    added: int = Field(description="Messages.")
    replaced: int = Field(description="Stored replies that gave way to a newer reply to the same message.")
    skipped: dict[str, int] = Field(description="Posted messages that were not stored, or not whole, by reason.")


class Insight(BaseModel):
    id: str
    text: str
    scope: str | None
    confidence: Confidence
    first_seen: datetime
    last_seen: datetime
    ongoing: bool
    message_ids: list[str]

    @classmethod
    def of(cls, insight: records.Insight) -> Self:
        return cls(
            id=insight.id,
            text=insight.text,
            scope=insight.scope or None,
            confidence=insight.confidence,
            first_seen=moment(insight.first_seen),
            last_seen=moment(insight.last_seen),
            ongoing=insight.ongoing,
            message_ids=[source.message_id for source in insight.sources],
        )


class Hit(BaseModel):
    type: Literal["message", "summary"]
    conversation_id: str
    title: str | None
    message_id: str | None
    role: Role | None
    text: str
    created_at: datetime
    score: float
    outdated: bool = Field(description="It states a fact that has since been replaced or retired, or has expired.")

    @classmethod
    def of(cls, hit: search.Hit) -> Self:
        return cls.model_validate(asdict(hit) | {"created_at": moment(hit.created_at)})


class Counts(BaseModel):
    facts: int
    insights: int
    messages: int
    conversations: int = Field(description="Those that went whole.")


class Deletion(BaseModel):
    """What went, or with `dry_run`, what would. The counts cover all scopes; the lists, what the caller may see."""

    dry_run: bool
    deleted: Counts
    facts: list[Fact]
    insights: list[Insight]
    passages: list[Passage] = Field(description="The first hundred of the messages that went or lost sentences.")
    mentions: int = Field(
        description="Messages that stay, though they hold a distinctive word of a deleted fact. `forget` takes them."
    )
    kept: list[Fact] = Field(description="Facts that matched, but that this key may not remove.")

    @classmethod
    def of(cls, report: deletion.Report, now: float, *, dry_run: bool) -> Self:
        passages = report.passages[: limits.REPORTED_PASSAGES]
        return cls(
            dry_run=dry_run,
            deleted=Counts(
                facts=report.fact_count,
                insights=report.insight_count,
                messages=report.message_count,
                conversations=report.conversation_count,
            ),
            facts=[Fact.of(each, now) for each in report.facts],
            insights=[Insight.of(each) for each in report.insights],
            passages=[Passage.of(each.message, conversation_id=each.conversation.id) for each in passages],
            mentions=report.mentions,
            kept=[Fact.of(each, now) for each in report.kept],
        )


class Settings(BaseModel):
    saved_memory: bool
    chat_history: bool
    infer: bool
    allow_sensitive: bool

    @classmethod
    def of(cls, switches: records.Switches) -> Self:
        return cls(**asdict(switches))


class Synced(BaseModel):
    written: int
    deleted: int
    ignored: int


class Refreshed(BaseModel):
    status: Literal["done", "pending"]


class User(BaseModel):
    id: str = Field(description="Only for `after`. The id that clients send is `user`.")
    app: str
    user: str
    name: str | None
    email: str | None
    created_at: datetime | None
    conversations: int
    facts: int

    @classmethod
    def of(cls, known: users.KnownUser) -> Self:
        account = known.account
        return cls(
            id=known.id,
            app=account.owner.app,
            user=account.owner.user,
            name=account.name,
            email=account.email,
            created_at=None if account.created_at is None else moment(account.created_at),
            conversations=known.conversations,
            facts=known.facts,
        )


class Users(List[User]):
    total: int = Field(description="On all pages.")


class Team(BaseModel):
    id: str = Field(description="Its name.")
    members: int | None = Field(description="How many. Null for `everyone`.")

    @classmethod
    def of(cls, team: ListedTeam) -> Self:
        return cls(id=team.name, members=team.members)


class Member(BaseModel):
    id: str = Field(description="The same as `user`, for `after`.")
    user: str
    team: str

    @classmethod
    def of(cls, team: str, user: str) -> Self:
        return cls(id=user, user=user, team=team)


class Link(BaseModel):
    url: str
    expires_at: datetime


class Revoked(BaseModel):
    revoked: int


class Layer(BaseModel):
    name: LayerName
    text: str | None = Field(description="Null where the text is not kept; `tokens` is then an estimate.")
    tokens: int


class Explanation(BaseModel):
    layers: list[Layer]
    tool_tokens: int = Field(description="The definitions of all tools, and the memory tools' calls and results.")
    dropped_messages: int
    left_out: list[LeftOut]
    window: int | None

    @classmethod
    def of(cls, explanation: inspecting.Explanation, **more: Any) -> Self:
        return cls(
            layers=[Layer(name=each.name, text=each.text, tokens=each.tokens) for each in explanation.layers],
            tool_tokens=explanation.tools.total,
            dropped_messages=explanation.dropped_messages,
            left_out=list(explanation.left_out),
            window=explanation.window,
            **more,
        )


class Prompt(Explanation):
    """It repeats the client's own text, which may hold half an emoji: write it with `wire.codec.dumps`."""

    request: dict[str, Any] = Field(description="The body that would go upstream.")
