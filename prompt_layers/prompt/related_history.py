"""Sentences and exchanges from any time that bear on the conversation's opening."""

from prompt_layers.prompt.layer import Content, Layer, LayerInput


def content(context: LayerInput) -> Content:
    excerpts = context.relevance.excerpts

    def render(count: int) -> str:
        in_order = sorted(excerpts[:count], key=lambda each: (each.at, each.conversation_id, each.turn))
        return context.render("layers/related_history", excerpts=in_order)

    return Content([each.message_id or each.conversation_id for each in excerpts], render)


LAYER = Layer("related_history", content, reserve=0.45)
