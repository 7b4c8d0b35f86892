"""The Jinja2 templates of prompts, which an operator's folder may replace one by one."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import jinja2

import templates
from prompt_layers.errors import BadConfig
from prompt_layers.language.subjects import GROUPS, group_of
from prompt_layers.records import Fact

BUILT_IN = Path(templates.__file__).parent
_TAG_START = re.compile(r"<(?=[\s/]*[^\W\d]|[|!?])")


def as_data(value: object) -> str:
    """Stored text on one line, unable to open or close a tag, or to pass for a model's special token."""
    return _TAG_START.sub("‹", " ".join(str(value).split()))


@jinja2.pass_context
def day(context: jinja2.runtime.Context, moment: float) -> str:
    """In the `zone` that the template was given, which is the user's."""
    return datetime.fromtimestamp(moment, context.get("zone") or UTC).date().isoformat()


def in_group(facts: Iterable[Fact], group: str) -> list[Fact]:
    """Those of one part of the profile, in the order of its subjects, and then oldest first."""
    order = GROUPS.get(group, ())
    found = [fact for fact in facts if group_of(fact.subject) == group]
    return sorted(
        found, key=lambda fact: (not fact.scope, order.index(fact.subject) if order else 0, fact.confirmed_at)
    )


def loader(override: Path | None) -> jinja2.BaseLoader:
    return jinja2.FileSystemLoader([override, BUILT_IN] if override else [BUILT_IN])


class Templates:
    """Every value that a template prints passes through `as_data`, so an operator's own cannot forget to."""

    def __init__(self, override: Path | None = None) -> None:
        self._environment = jinja2.Environment(
            loader=loader(override),
            finalize=as_data,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.filters["day"] = day
        self._environment.filters["in_group"] = in_group
        for name in self._environment.list_templates(extensions=["j2"]):
            try:
                self._environment.get_template(name)
            except jinja2.TemplateSyntaxError as error:
                raise BadConfig(f"Template {error.filename}, line {error.lineno}: {error.message}") from None
            except UnicodeDecodeError:
                raise BadConfig(f"Template {name} is not UTF-8 text") from None

    def render(self, name: str, /, **values: object) -> str:
        """`name` is a path without its ending, such as `layers/user_memory`."""
        try:
            return self._environment.get_template(f"{name}.j2").render(values).strip().removeprefix("\ufeff")
        except jinja2.TemplateError as error:
            raise BadConfig(f"Template {name}.j2: {error.message}") from None
