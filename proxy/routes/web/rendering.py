"""The web page's templates and assets, which an operator's folder may replace one by one."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path

import jinja2
from jinja2.runtime import Context

from prompt_layers import limits
from prompt_layers.errors import BadConfig
from prompt_layers.language import words
from prompt_layers.prompt import templating
from prompt_layers.store.keys import digest
from proxy.routes.web import plain_words, text_filters

ASSETS = {"style.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}
# The files that are joined into each. style.css comes last, so that an operator's rules win.
_SOURCES = {
    "style.css": ("history.css", "profile.css", "style.css"),
    "page.js": ("page.js", "forms.js", "history.js"),
    "icon.svg": ("icon.svg",),
}


class Renderer:
    def __init__(self, override: Path | None) -> None:
        self._loader = templating.loader(override)
        self._environment = environment = jinja2.Environment(
            loader=self._loader,
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.filters |= {"at": _at, "count": _count, "span": _span, "shorten": words.shorten}
        environment.filters |= {"plain": plain_words.plain, "sentence": plain_words.sentence}
        environment.filters |= text_filters.FILTERS
        environment.globals["contradiction"] = plain_words.contradiction
        environment.globals["limits"] = limits
        # An operator's mistake shows at the start. Our own templates wait for their first use.
        for path in sorted((override / "web").glob("*.html")) if override else ():
            self._template(path.stem)

    def render(self, name: str, values: Mapping[str, object]) -> str:
        try:
            return self._template(name).render(values, version=self._version).lstrip("\ufeff")
        except jinja2.TemplateError as error:
            raise BadConfig(f"Template web/{name}.html: {error.message}") from None

    @cached_property
    def assets(self) -> Mapping[str, str]:
        return {name: "\n".join(map(self._source, files)) for name, files in _SOURCES.items()}

    def _source(self, name: str) -> str:
        return self._loader.get_source(self._environment, f"web/{name}")[0].lstrip("\ufeff")

    @cached_property
    def _version(self) -> str:
        return digest(8, *self.assets.values())

    def _template(self, name: str) -> jinja2.Template:
        try:
            return self._environment.get_template(f"web/{name}.html")
        except jinja2.TemplateSyntaxError as error:
            raise BadConfig(f"Template {error.filename}, line {error.lineno}: {error.message}") from None
        except UnicodeDecodeError:
            raise BadConfig(f"Template web/{name}.html is not UTF-8 text") from None


@jinja2.pass_context
def _at(context: Context, seconds: float, form: str = "{0.day} {0:%b %Y}") -> str:
    """A time in the visitor's zone."""
    zone: tzinfo = context["zone"]
    # The last hours of the year 9999 do not exist in every zone.
    return form.format(datetime.fromtimestamp(min(seconds, 253_402_200_000), zone))


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _span(seconds: float) -> str:
    for length, unit in ((86_400, "day"), (3_600, "hour"), (60, "minute")):
        if seconds >= length:
            return _count(round(seconds / length), unit)
    return _count(max(round(seconds), 0), "second")
