"""The one training loop, alone or under `torchrun`.

Each epoch seeds its own random numbers, so a run that resumes from the end of any epoch comes to
the same result.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from pbfast.classify.classifier import fast_precision
from pbfast.classify.recipes import Optimiser
from pbfast.classify.runs import Row, Writer
from pbfast.classify.settings import Settings
from pbfast.classify.team import Team

_CHECK_STEPS = 16  # reading the loss makes a GPU wait
_SAVING_SHARE = 0.1  # of the time, at most


@dataclass(frozen=True)
class Phase:
    name: str
    epochs: int
    trained: nn.Module
    prepare: Callable[[], Optimiser]  # also sets which parts train
    loss: Callable[[Tensor, int], tuple[Tensor, Tensor]]  # and logits, for these images at an epoch
    test: Callable[[], tuple[float, float]]  # loss and accuracy
    begin: Callable[[], object] = lambda: None  # before the first epoch only
    some_unused: bool = False  # whether some parameters may get no gradient


class _Objective(nn.Module):
    """A phase as the module that DDP wraps."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.trained, self.loss = phase.trained, phase.loss

    def forward(self, chosen: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        loss, logits = self.loss(chosen, epoch)
        return loss, logits.detach()


def fit(
    state: nn.Module,
    phases: Sequence[Phase],
    labels: Tensor,
    settings: Settings,
    writer: Writer,
    team: Team,
    progress: bool,
) -> list[Row]:
    """Train, or go on from the checkpoint. `state` holds every network that the phases use."""
    if len(labels) < 2 * team.size:
        raise ValueError(f"{team.size} processes need at least {2 * team.size} training images")
    # Batches of nearly equal size leave no last batch of one image, which batch norm refuses.
    steps = min(-(-len(labels) // settings.batch_size), len(labels) // (2 * team.size))
    saved = team.leader(writer.checkpoint)
    rows: list[Row] = saved["rows"] if saved else []
    if saved:
        state.load_state_dict(saved["state"])
    next_save, end = 0.0, 0

    def record() -> None:
        nonlocal next_save
        row["test_loss"], row["test_accuracy"] = phase.test()
        bar.set_postfix_str(f"{phase.name} epoch {len(rows)}, test {row['test_accuracy']:.1f}%")
        writer.save_metrics(rows)
        if (now := time.monotonic()) >= next_save:
            optimisers = [part.state_dict() for part in optimiser.parts]
            writer.save_checkpoint(
                {"rows": rows, "state": state.state_dict(), "optimisers": optimisers}
            )
            next_save = now + (time.monotonic() - now) / _SAVING_SHARE

    hidden = None if progress and team.rank == 0 else True
    total = steps * sum(phase.epochs for phase in phases)
    with tqdm(
        total=total, initial=steps * len(rows), unit="step", disable=hidden, leave=False
    ) as bar:
        for phase in phases:
            first, end = max(len(rows) - end, 0), end + phase.epochs
            if first >= phase.epochs:
                continue
            if not first:
                phase.begin()
            optimiser, objective = (
                phase.prepare(),
                team.parallel(_Objective(phase), phase.some_unused),
            )
            for part, content in zip(
                optimiser.parts, saved["optimisers"] if saved and first else (), strict=False
            ):
                part.load_state_dict(content)
            for epoch in range(first, phase.epochs):
                start, totals = time.perf_counter(), torch.zeros(2, device=team.device)
                order = np.random.default_rng((settings.seed, len(rows))).permutation(len(labels))
                with seeded(team.device, settings.seed, len(rows), team.rank):
                    for step, batch in enumerate(
                        torch.tensor(order, device=team.device).tensor_split(steps)
                    ):
                        chosen = batch[team.rank :: team.size]
                        with fast_precision(team.device):
                            loss, logits = objective(chosen, epoch)
                        (loss * (len(chosen) * team.size / len(batch))).backward()
                        optimiser.step(epoch, (epoch + (step + 0.5) / steps) / phase.epochs)
                        state.zero_grad()
                        totals[0] += loss.detach() * len(chosen)
                        totals[1] += (logits.argmax(1) == labels[chosen]).sum()
                        if step % _CHECK_STEPS == 0:
                            _check_finite([team.summed(totals)], len(rows))
                        bar.update()
                _check_finite([totals := team.summed(totals), *state.parameters()], len(rows))
                loss, right = (totals / len(labels)).tolist()
                row: Row = {"epoch": len(rows) + 1, "phase": phase.name}
                row |= {"train_loss": loss, "train_accuracy": 100 * right}
                rows.append(row | {"seconds": time.perf_counter() - start})
                row = rows[-1]
                team.leader(record)
    return rows


@contextmanager
def seeded(device: torch.device, *numbers: int) -> Iterator[None]:
    """The program's own random numbers are left as they were."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    cudnn: Any = torch.backends.cudnn
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        with torch.random.fork_rng(devices=None if device.type == "cuda" else []):
            (torch.manual_seed if device.type != "cpu" else torch.default_generator.manual_seed)(
                seed
            )
            yield
    finally:
        cudnn.deterministic = before


def _check_finite(tensors: Sequence[Tensor], epochs_done: int) -> None:
    if not torch.stack([tensor.detach().sum() for tensor in tensors]).isfinite().all():
        raise ValueError(
            f"the loss became NaN or infinite in epoch {epochs_done + 1}; "
            "start again with a lower --rate, and --overwrite"
        )
