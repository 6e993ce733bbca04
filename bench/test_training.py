"""Images a second in training, against a plain torchvision loop on the same network.

Both run the study's recipe at batch 128, on CUDA if there is a GPU.
"""

import time

import numpy as np
import PIL.Image
import pytest
import targets
import torch
from torchvision import transforms

import pbfast
from pbfast.backends import devices
from pbfast.classify.data import Data, Subset

DEVICE = devices.checked(None)
BATCH, EPOCHS = 128, 3  # the first warms up
COUNT = BATCH * (2 if DEVICE.type == "cpu" else 100)
pytestmark = [pytest.mark.cuda] if DEVICE.type == "cuda" else []


class Pictures(torch.utils.data.Dataset):
    """As `torchvision.datasets.CIFAR10` serves its arrays."""

    transform = transforms.Compose(
        [transforms.RandomHorizontalFlip(), transforms.ToTensor(), transforms.Normalize(0.5, 0.25)]
    )

    def __init__(self, part):
        self.images, self.labels = part.images.numpy(), part.labels.tolist()

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return self.transform(PIL.Image.fromarray(self.images[i])), self.labels[i]


def plain_epochs(name, part):
    network = pbfast.network(name).to(DEVICE)
    optimiser = torch.optim.AdamW(network.parameters())
    workers = {} if DEVICE.type == "cpu" else {"num_workers": 4, "persistent_workers": True}
    loader = torch.utils.data.DataLoader(Pictures(part), BATCH, shuffle=True, **workers)
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(network(images.to(DEVICE)), labels.to(DEVICE))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        loss.item()
        yield time.perf_counter() - start


@pytest.mark.parametrize("name", targets.TRAINED)
def test_training(note, tmp_path, name):
    part = Subset(
        torch.randint(256, (COUNT, 32, 32, 3), dtype=torch.uint8), torch.arange(COUNT) % 10
    )
    data = Data(list("0123456789"), part, part[:2])
    run = pbfast.train(
        name, data, tmp_path, recipe="paper", augment="always", epochs=EPOCHS, second_runs=False
    )
    ours, plain = [row["seconds"] for row in run.metrics], list(plain_epochs(name, part))
    ours, plain = (COUNT / np.mean(seconds[1:]) for seconds in (ours, plain))
    met = targets.verdict(ours >= targets.TRAINING_SPEED * plain)
    note(f"Training {name}: {ours:,.0f} images/s, plain {plain:,.0f}: {ours / plain:.1f}x: {met}")
