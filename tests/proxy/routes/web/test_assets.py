"""The files that are joined into the page's style sheet."""

from proxy.routes.web.rendering import Renderer


def test_an_operators_style_sheet_comes_last_and_keeps_the_layout_of_the_pages(tmp_path):
    own = ":root { --accent: teal; }"
    (tmp_path / "web").mkdir()
    (tmp_path / "web/style.css").write_text(own)
    served = Renderer(tmp_path).assets["style.css"]
    assert served.endswith(own) and ".transcript" in served
