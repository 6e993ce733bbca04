"""The one training loop, alone or under `torchrun`.

Each epoch seeds its own random numbers, so a run that resumes from the end of any epoch comes to
the same result.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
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
from pbfast.threads import Task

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


@dataclass
class Loop:
    state: nn.Module  # holds every network that the phases use
    labels: Tensor
    settings: Settings
    writer: Writer
    team: Team
    rows: list[Row] = field(default_factory=list)  # one for each finished epoch
    _next_save: float = 0

    def fit(self, phases: Sequence[Phase], progress: bool) -> list[Row]:
        """Train, or go on from the checkpoint."""
        if saved := self.team.leader(self.writer.checkpoint):
            self.state.load_state_dict(saved["state"])
            self.rows = saved["rows"]
        steps, start = self._steps(), 0
        total, done = steps * sum(phase.epochs for phase in phases), steps * len(self.rows)
        hidden = None if progress and self.team.rank == 0 else True
        with tqdm(total=total, initial=done, unit="step", disable=hidden, leave=False) as bar:
            for phase in phases:
                first, start = len(self.rows) - start, start + phase.epochs
                if first >= phase.epochs:
                    continue
                if not first:
                    phase.begin()
                optimiser = phase.prepare()
                if saved and first:
                    optimiser.restore(saved["optimiser"])
                objective = self.team.parallel(_Objective(phase), phase.some_unused)
                for epoch in range(first, phase.epochs):
                    with seeded(
                        self.team.device, self.settings.seed, len(self.rows), self.team.rank
                    ):
                        self.rows.append(
                            self._epoch(phase, epoch, objective, optimiser, bar.update)
                        )
                    bar.set_postfix_str(self.team.leader(partial(self._record, phase, optimiser)))
        return self.rows

    def _steps(self) -> int:
        """Batches of nearly equal size leave no last one of one image, which batch norm refuses."""
        count, least = len(self.labels), 2 * self.team.size
        if count < least:
            raise ValueError(f"{self.team.size} processes need at least {least} training images")
        return min(-(-count // self.settings.batch_size), count // least)

    def _epoch(
        self, phase: Phase, epoch: int, objective: nn.Module, optimiser: Optimiser, tick: Task
    ) -> Row:
        team, steps, start = self.team, self._steps(), time.perf_counter()
        rng = np.random.default_rng((self.settings.seed, len(self.rows)))
        order = torch.tensor(rng.permutation(len(self.labels)), device=team.device)
        totals = torch.zeros(2, device=team.device)
        for step, batch in enumerate(order.tensor_split(steps)):
            chosen = batch[team.rank :: team.size]
            with fast_precision(team.device):
                loss, logits = objective(chosen, epoch)
            (loss * (len(chosen) * team.size / len(batch))).backward()
            optimiser.step(epoch, (epoch + (step + 0.5) / steps) / phase.epochs)
            self.state.zero_grad()
            totals[0] += loss.detach() * len(chosen)
            totals[1] += (logits.argmax(1) == self.labels[chosen]).sum()
            if step % _CHECK_STEPS == 0:
                self._check_finite(team.summed(totals))
            tick()
        self._check_finite(totals := team.summed(totals), *self.state.parameters())
        mean_loss, right = (totals / len(self.labels)).tolist()
        return {
            "epoch": len(self.rows) + 1,
            "phase": phase.name,
            "seconds": time.perf_counter() - start,
            "train_loss": mean_loss,
            "train_accuracy": 100 * right,
        }

    def _record(self, phase: Phase, optimiser: Optimiser) -> str:
        row = self.rows[-1]
        row["test_loss"], row["test_accuracy"] = phase.test()
        self.writer.save_metrics(self.rows)
        if (now := time.monotonic()) >= self._next_save:
            state = {"state": self.state.state_dict(), "optimiser": optimiser.state()}
            self.writer.save_checkpoint({"rows": self.rows, **state})
            self._next_save = now + (time.monotonic() - now) / _SAVING_SHARE
        return f"{phase.name}, epoch {row['epoch']}, test {row['test_accuracy']:.1f}%"

    def _check_finite(self, *tensors: Tensor) -> None:
        if not torch.stack([tensor.detach().sum() for tensor in tensors]).isfinite().all():
            raise ValueError(
                f"the loss became NaN or infinite in epoch {len(self.rows) + 1}; "
                "start again with a lower --rate, and --overwrite"
            )


@contextmanager
def seeded(device: torch.device, *numbers: int) -> Iterator[None]:
    """The program's own random numbers are left as they were."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    cudnn: Any = torch.backends.cudnn
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            source = torch.default_generator if device.type == "cpu" else torch
            source.manual_seed(seed)
            yield
    finally:
        cudnn.deterministic = before
