"""The results as a Markdown table and as a plot."""

from collections.abc import Sequence

from benchmarks.rig.measure import Result

_ROW, _LABELS, _BARS = 17, 150, 230


def table(results: Sequence[Result]) -> str:
    lines = [
        "| Conversation | Through | Median | p99 | First token | p99 | Requests a second |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for at, each in enumerate(results):
        sign = "" if each.contender == "Direct" else "+"
        times = [f"{value:{sign}.2f}" for value in (each.median, each.p99)]
        firsts = (each.first_token_median, each.first_token_p99)
        times += [f"{value:{sign}.2f}" if "streamed" in each.case else "" for value in firsts]
        case = "" if at and results[at - 1].case == each.case else each.case
        lines.append(f"| {case} | {each.contender} | {' | '.join(times)} | {each.requests_a_second:,.0f} |")
    return "\n".join(lines)


def ratios(results: Sequence[Result]) -> str:
    lines = [
        "| Conversation | | Latency ÷ LiteLLM's | ÷ Portkey's | First token ÷ LiteLLM's | ÷ Portkey's "
        "| Requests ÷ LiteLLM's |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for ours in (each for each in results if each.contender.startswith("Memstrata")):
        others = {each.contender: each for each in results if each.case == ours.case}
        litellm = others.get("LiteLLM")
        rivals = (litellm, others.get("Portkey"))
        cells = [f"{ours.median / rival.median:.2f}" if rival else "" for rival in rivals]
        for rival in rivals:
            streams = "streamed" in ours.case
            cells.append(f"{ours.first_token_median / rival.first_token_median:.2f}" if rival and streams else "")
        cells.append(f"{ours.requests_a_second / litellm.requests_a_second:.1f}" if litellm else "")
        lines.append(f"| {ours.case} | {ours.contender} | {' | '.join(cells)} |")
    return "\n".join(lines)


def plot(results: Sequence[Result]) -> str:
    shown = [each for each in results if each.contender != "Direct"]
    longest, fastest = max(each.median for each in shown), max(each.requests_a_second for each in shown)
    second = _LABELS + _BARS + 70
    parts = [
        _heading(_LABELS, 20, "Added median latency, ms"),
        _heading(second, 20, "Requests a second, one process"),
    ]
    y = 20
    for at, each in enumerate(shown):
        if not at or shown[at - 1].case != each.case:
            y += _ROW + 6
            parts.append(_heading(8, y, each.case))
        y += _ROW
        colour = "#1f6feb" if each.contender.startswith("Memstrata") else "#9aa4af"
        parts.append(f'<text x="8" y="{y}">{each.contender}</text>')
        parts.append(_bar(_LABELS, y, each.median / longest, f"{each.median:.1f}", colour))
        parts.append(_bar(second, y, each.requests_a_second / fastest, f"{each.requests_a_second:,.0f}", colour))
    size = f'width="{second + _BARS + 50}" height="{y + 14}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11" fill="#1f2328">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def _heading(x: int, y: int, text: str) -> str:
    return f'<text x="{x}" y="{y}" font-weight="bold">{text}</text>'


def _bar(x: int, y: int, share: float, label: str, colour: str) -> str:
    width = round(_BARS * share, 1)
    bar = f'<rect x="{x}" y="{y - 10}" width="{width}" height="12" fill="{colour}"/>'
    return f'{bar}<text x="{x + width + 4:.1f}" y="{y}">{label}</text>'
