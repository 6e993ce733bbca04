"""Other detectors beside ours, each in every engine that people deploy it with.

PBFAST_PEERS lists ONNX files that take float32 (1, 3, H, W) of any size. A peer is timed on input
that is already in that form, and its map is not thinned; pbfast goes from the array to a thin map.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import runtimes

import pbfast

PEERS = [Path(name) for name in os.environ.get("PBFAST_PEERS", "").split()]
PRECISIONS = {"OpenVINO": "f32", "OpenVINO, bfloat16": "bf16"}
ENGINES = "ONNX Runtime", *PRECISIONS


@cache
def compiled(engine, path, shape):
    if engine not in PRECISIONS:
        return runtimes.onnx_runtime(path)
    capabilities = runtimes.openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if PRECISIONS[engine] == "bf16" and "BF16" not in capabilities:
        pytest.skip("this CPU lacks bfloat16")
    return runtimes.openvino(path, precision=PRECISIONS[engine], shape=shape)


@pytest.mark.parametrize("engine", ["native", *ENGINES])
@pytest.mark.parametrize("peer", PEERS, ids=lambda path: path.stem)
def test_peer(timed, photos, peer, engine):
    job = f"peer {peer.stem}"
    if engine == "native":
        timed(job, engine, pbfast.pblite, photos, seconds=1.5)
        return
    batches = [np.float32(photo.transpose(2, 0, 1)[None] / 255).copy() for photo in photos]
    models = {batch.shape: compiled(engine, peer, batch.shape) for batch in batches}
    timed(job, engine, lambda batch: models[batch.shape](batch), batches, seconds=1.5)
