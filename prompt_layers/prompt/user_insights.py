"""Themes over many conversations."""

from prompt_layers.chat import LeftOut
from prompt_layers.prompt.layer import Content, Layer, LayerInput
from prompt_layers.records import Insight

_CONFIDENCE = ("high", "medium", "low")


def content(context: LayerInput) -> Content:
    visible = [insight for insight in context.material.insights if insight.scope in context.scopes]
    reasons = {insight.id: _reason(insight, context) for insight in visible}
    ranked = sorted(
        (insight for insight in visible if not reasons[insight.id]),
        key=lambda each: (
            not each.scope,
            not each.ongoing,
            _CONFIDENCE.index(each.confidence),
            -each.last_seen,
            each.id,
        ),
    )
    return Content(
        [insight.id for insight in ranked],
        lambda count: context.render("layers/user_insights", insights=ranked[:count]),
        [LeftOut(insight_id, reason) for insight_id, reason in reasons.items() if reason],
    )


def _reason(insight: Insight, context: LayerInput) -> str | None:
    switches = context.account.switches
    if not (switches.chat_history and switches.infer):
        return "chat history or inference is switched off"
    if context.outdated.covers(insight.text, insight.first_seen):
        return "names a value that has been superseded"
    is_sensitive = (insight.sensitive and not switches.allow_sensitive) or context.too_sensitive(insight.text)
    return "sensitive, which is no longer allowed" if is_sensitive else None


LAYER = Layer("user_insights", content, reserve=0.1)
