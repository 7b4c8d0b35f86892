"""Fitting the tagger, with PyTorch. `tagger.py` describes the network, and runs it without."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, relu
from torch.nn.utils.rnn import pad_sequence

from prompt_layers.language.features import LAYOUT_WIDTH
from prompt_layers.language.fitting.lessons import UNKNOWN, Labelled, Lesson
from prompt_layers.language.tagger import CUTS, MARKS, Tagger

_SIZE = 256
_LSTM_SIZE = 96
_GROUP = 24
"""Lessons of like length, so that little is padding. A step takes several groups, or it would see only one sort."""
_GROUPS_A_STEP = 3
_RATE = 2.5e-3
_DECAY = 0.15
_INPUT_DROPOUT = 0.35
_MASKS = 4_096
"""Rows of the input's dropout, which are drawn once. To draw them for each step would take most of its time."""
_DROPOUT = 0.35
_SMOOTHING = 0.03
_MARK_WEIGHT = 3.0
_HARMLESS_WEIGHT = 0.3


def fit_tagger(lessons: Sequence[Lesson], passes: int) -> Tagger:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    chance = random.Random(0)
    given = (each.answers for lesson in lessons for each in lesson.labelled)
    labels = tuple(sorted({f"{key}:{answer}" for answers in given for key in answers for answer in answers[key]}))
    sample = torch.from_numpy(np.concatenate([each.tokens for each in lessons[::20]])).float()
    mean = sample.mean(dim=0)
    scale = sample.std(dim=0) + 0.01
    masks = _dropout((1 / scale).expand(_MASKS, -1), _INPUT_DROPOUT)
    network = _network(len(mean), len(labels))

    steps = [step for _ in range(passes) for step in _steps(lessons, chance)]
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, len(steps), pct_start=0.05, cycle_momentum=False)
    for number, step in enumerate(steps):
        ordered = [lesson for group in step for lesson in group]
        rows = _read(network, ordered, mean, masks)
        loss = _label_loss(network, rows, ordered, labels, trusts_itself=number > len(steps) // 5)
        loss += _token_loss(network["cuts"](rows), [each.cuts for each in ordered])
        by_group = rows.split([sum(len(each.tokens) for each in group) for group in step])
        marks = torch.cat([_marks(network, own, group) for own, group in zip(by_group, step, strict=True)])
        loss += _MARK_WEIGHT * _token_loss(marks, [each.marks for each in ordered])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()

    weights = network.state_dict()
    weights["projection.weight"] /= scale
    weights["projection.bias"] -= weights["projection.weight"] @ mean
    return Tagger(labels, {name: each.numpy() for name, each in weights.items()})


def _network(width: int, labels: int) -> nn.ModuleDict:
    return nn.ModuleDict(
        {
            "projection": nn.Linear(width, _SIZE),
            "convolution": nn.Linear(3 * _SIZE, _SIZE),
            "cuts": nn.Linear(_SIZE, len(CUTS)),
            "labels": nn.Linear(2 * _SIZE, labels),
            "forwards": nn.LSTM(_SIZE + LAYOUT_WIDTH, _LSTM_SIZE),
            "backwards": nn.LSTM(_SIZE + LAYOUT_WIDTH, _LSTM_SIZE),
            "marks": nn.Linear(_SIZE + 2 * _LSTM_SIZE, len(MARKS)),
        }
    )


def _steps(lessons: Sequence[Lesson], chance: random.Random) -> list[list[list[Lesson]]]:
    ordered = sorted(lessons, key=lambda each: len(each.tokens) + 3 * chance.random())
    groups = [ordered[start : start + _GROUP] for start in range(0, len(ordered), _GROUP)]
    chance.shuffle(groups)
    return [groups[start : start + _GROUPS_A_STEP] for start in range(0, len(groups), _GROUPS_A_STEP)]


def _read(network: nn.ModuleDict, lessons: Sequence[Lesson], mean: Tensor, masks: Tensor) -> Tensor:
    tokens = torch.from_numpy(np.concatenate([each.tokens for each in lessons])).float()
    tokens.sub_(mean).mul_(masks.index_select(0, torch.randint(_MASKS, (len(tokens),))))
    projected = relu(network["projection"](tokens))
    is_first = torch.from_numpy(np.concatenate([each.is_first for each in lessons]))[:, None]
    padded = pad(projected, (0, 0, 1, 1))
    neighbours = torch.hstack([padded[:-2] * ~is_first, projected, padded[2:] * ~is_first.roll(-1, 0)])
    return projected + relu(network["convolution"](neighbours))


def _marks(network: nn.ModuleDict, rows: Tensor, lessons: Sequence[Lesson]) -> Tensor:
    layouts = [torch.from_numpy(each.layout) for each in lessons]
    # Half of the messages lose their capitals, so that the marks do not come to need them.
    layouts = [each * torch.tensor([float(torch.rand(()) < 0.5), 1, 1]) for each in layouts]
    lengths = [len(each) for each in layouts]
    given = torch.hstack([_dropout(rows, _DROPOUT), torch.cat(layouts)])
    padded = pad_sequence(list(given.split(lengths)))
    steps = torch.cat([torch.arange(length) for length in lengths])
    steps_back = torch.cat([torch.arange(length).flip(0) for length in lengths])
    columns = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    forward = network["forwards"](padded)[0][steps, columns]
    backward = network["backwards"](padded.index_put((steps_back, columns), given))[0][steps_back, columns]
    return network["marks"](torch.hstack([given[:, :_SIZE], _dropout(torch.hstack([forward, backward]), _DROPOUT)]))


def _dropout(rows: Tensor, share: float) -> Tensor:
    return rows * (torch.rand_like(rows) > share).div(1 - share)


def _token_loss(scores: Tensor, answers: Sequence[np.ndarray]) -> Tensor:
    right = torch.from_numpy(np.concatenate(answers))
    return cross_entropy(scores, right, ignore_index=UNKNOWN, reduction="sum", label_smoothing=_SMOOTHING / 3) / max(
        int((right >= 0).sum()), 100
    )


def _label_loss(
    network: nn.ModuleDict, rows: Tensor, lessons: Sequence[Lesson], labels: Sequence[str], *, trusts_itself: bool
) -> Tensor:
    clauses: list[Labelled] = []
    places: list[int] = []
    owners: list[int] = []
    first = 0
    for lesson in lessons:
        for clause in lesson.labelled:
            places += range(first + clause.rows.start, first + clause.rows.stop)
            owners += [len(clauses)] * (clause.rows.stop - clause.rows.start)
            clauses.append(clause)
        first += len(lesson.tokens)
    lengths = torch.bincount(torch.tensor(owners))
    own = rows.index_select(0, torch.tensor(places))
    means = torch.segment_reduce(own, "mean", lengths=lengths)
    peaks = torch.segment_reduce(own, "max", lengths=lengths)
    scores = network["labels"](_dropout(torch.hstack([means, peaks / 2]), _DROPOUT))

    loss = torch.zeros(())
    for question in ("kind", "subject", "topic"):
        columns = [number for number, label in enumerate(labels) if label.startswith(f"{question}:")]
        answers = [labels[column].partition(":")[2] for column in columns]
        logs = scores[:, columns].log_softmax(dim=1)
        is_right = torch.tensor([[answer in each.answers.get(question, ()) for answer in answers] for each in clauses])
        is_asked = is_right.any(dim=1)
        losses = -logs.masked_fill(~is_right, -1e4).logsumexp(dim=1) - _SMOOTHING * logs.mean(dim=1)
        loss += losses[is_asked].sum() / len(clauses)
        if question == "topic" and trusts_itself:
            # Hardly any clause without a topic discloses something, and by now the network is sure of those that do.
            harmless = logs[~is_asked, answers.index("none")]
            loss -= _HARMLESS_WEIGHT * harmless[harmless.exp() > 0.3].sum() / len(clauses)
    return loss
