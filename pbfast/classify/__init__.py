"""Classifiers: networks, data, one training loop, split training and Grad-CAM."""

from pbfast.extensions import require

for _module in ("torch", "torchvision", "safetensors"):
    require(_module, "work with classifiers", "torch")
