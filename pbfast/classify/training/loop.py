"""The classifiers' training loop, alone or under `torchrun`.

Each epoch seeds its own random numbers, so a run that resumes from the end of any epoch comes to
the same result.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from pbfast.backends import devices
from pbfast.classify.data import Data
from pbfast.classify.models.classifier import Classifier, accuracy, autocast
from pbfast.classify.runs import run_files
from pbfast.classify.runs.run_files import Row
from pbfast.classify.runs.run_settings import RunSettings
from pbfast.classify.training import determinism
from pbfast.classify.training.distributed import World
from pbfast.classify.training.recipes import Optimiser
from pbfast.training import checkpoints

_STEPS_PER_CHECK = 16  # reading the loss makes a GPU wait
_CHECKPOINT_SHARE = 0.1  # of the time, at most


@dataclass(frozen=True)
class Phase:
    name: str
    epochs: int
    classifier: Classifier  # the one that is trained
    make_optimiser: Callable[[], Optimiser]  # it also freezes any layers
    loss: Callable[[Tensor, int], tuple[Tensor, Tensor]]  # (indices, epoch) -> (loss, logits)
    masked: bool  # whether the classifier is evaluated on masked images
    on_start: Callable[[], float | None]  # not called again on resuming; see `probe.fit`
    find_unused_parameters: bool  # as for DDP


class _Objective(nn.Module):
    """A phase as the module that DDP wraps."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.module = phase.classifier
        self.loss = phase.loss

    def forward(self, indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        loss, logits = self.loss(indices, epoch)
        return loss, logits.detach()


@dataclass
class Loop:
    networks: nn.Module  # holds every network that the phases use
    data: Data
    settings: RunSettings
    folder: Path | None  # without one, nothing is evaluated or saved
    world: World
    rows: list[Row] = field(default_factory=list)  # one for each finished epoch
    probe_temperature: float | None = None
    _next_checkpoint: float = 0

    def fit(self, phases: Sequence[Phase], progress: bool) -> list[Row]:
        """Train, or go on from the checkpoint."""
        checkpoint = None
        if self.folder:
            path, advice = self.folder / run_files.CHECKPOINT, "start again with --overwrite"
            checkpoint = self.world.on_rank_zero(checkpoints.read, path, advice)
        if checkpoint:
            self.networks.load_state_dict(checkpoint["state"])
            self.rows = checkpoint["rows"]
            self.probe_temperature = checkpoint.get("probe_temperature")
        bar = tqdm(
            total=self._steps * self.settings.epochs,
            initial=self._steps * len(self.rows),
            desc=None if self.folder else "calibrating",
            unit="step",
            disable=None if progress and self.world.rank == 0 else True,  # None asks the terminal
            leave=False,
        )
        with bar:
            for phase in phases:
                done = sum(row["phase"] == phase.name for row in self.rows)
                if done == phase.epochs:
                    continue
                start = time.perf_counter()
                if done == 0:
                    with seeded(self.world.device, self.settings.seed):
                        self.probe_temperature = phase.on_start() or self.probe_temperature
                optimiser = phase.make_optimiser()
                if checkpoint and done > 0:
                    optimiser.load_state_dicts(checkpoint["optimiser"])
                objective = self.world.data_parallel(
                    _Objective(phase), phase.find_unused_parameters
                )
                for epoch in range(done, phase.epochs):
                    entropy = self.settings.seed, len(self.rows), self.world.rank
                    with seeded(self.world.device, *entropy):
                        row = self._train_epoch(phase, epoch, objective, optimiser, bar.update)
                    about = {"epoch": len(self.rows) + 1, "phase": phase.name}
                    self.rows.append(about | {"seconds": time.perf_counter() - start} | row)
                    bar.set_postfix_str(self.world.on_rank_zero(self._record, phase, optimiser))
                    start = time.perf_counter()
        return self.rows

    @property
    def _steps(self) -> int:
        """Of an epoch. Nearly equal batches leave none of one image, which batch norm refuses."""
        count = len(self.data.train)
        min_batch = 2 * self.world.size
        if count < min_batch:
            raise ValueError(
                f"{self.world.size} processes need at least {min_batch} training images"
            )
        return min(ceil(count / self.settings.batch_size), count // min_batch)

    def _train_epoch(
        self,
        phase: Phase,
        epoch: int,
        objective: nn.Module,
        optimiser: Optimiser,
        on_step: Callable[[], object],
    ) -> Row:
        world, labels, steps = self.world, self.data.train.labels, self._steps
        backward = determinism.backward if world.device.type == "cuda" else torch.autograd.backward
        rng = np.random.default_rng((self.settings.seed, len(self.rows)))
        order = torch.tensor(rng.permutation(len(labels)), device=world.device)
        totals = torch.zeros(2, device=world.device)  # the loss, and the number of right answers
        for step, batch in enumerate(order.tensor_split(steps)):
            indices = batch[world.rank :: world.size]
            with autocast(world.device), determinism.attention_kernels(world.device):
                loss, logits = objective(indices, epoch)
            # DDP averages over the ranks, whose shares of the batch may differ.
            backward(loss * (len(indices) * world.size / len(batch)))
            optimiser.step(epoch, (epoch + (step + 0.5) / steps) / phase.epochs)
            self.networks.zero_grad()
            totals[0] += loss.detach() * len(indices)
            totals[1] += (logits.argmax(1) == labels[indices]).sum()
            if step % _STEPS_PER_CHECK == 0:
                self._check_finite(world.all_reduce(totals))
            on_step()
        totals = world.all_reduce(totals)
        self._check_finite(totals, *self.networks.parameters())
        mean_loss, share_right = (totals / len(labels)).tolist()
        return {"train_loss": mean_loss, "train_accuracy": 100 * share_right}

    def _record(self, phase: Phase, optimiser: Optimiser) -> str:
        """Evaluates and saves the last epoch. Returns the text for the progress bar."""
        if self.folder is None:
            return ""
        row = self.rows[-1]
        for name, subset in self.data.held_out().items():
            logits = phase.classifier.logits(subset.images, subset.masks if phase.masked else None)
            row[f"{name}_loss"] = float(functional.cross_entropy(logits, subset.labels.cpu()))
            row[f"{name}_accuracy"] = accuracy(logits, subset.labels)
        run_files.write_metrics(self.folder, self.rows)
        now = time.monotonic()
        if now >= self._next_checkpoint:
            checkpoint = {
                "rows": self.rows,
                "probe_temperature": self.probe_temperature,
                "state": self.networks.state_dict(),
                "optimiser": optimiser.state_dicts(),
            }
            checkpoints.write(self.folder / run_files.CHECKPOINT, checkpoint)
            self._next_checkpoint = now + (time.monotonic() - now) / _CHECKPOINT_SHARE
        return f"{phase.name}, epoch {row['epoch']}, test {row['test_accuracy']:.1f}%"

    def _check_finite(self, *tensors: Tensor) -> None:
        if not torch.stack([tensor.detach().sum() for tensor in tensors]).isfinite().all():
            raise ValueError(
                f"the loss became NaN or infinite in epoch {len(self.rows) + 1}; "
                "start again with a lower --lr, and --overwrite"
            )


def seeded(device: torch.device, *entropy: int) -> AbstractContextManager[None]:
    return devices.seeded(device, int(np.random.SeedSequence(entropy).generate_state(1)[0]))
