"""Other detectors beside ours, each in every engine that people deploy it with.

PBFAST_PEERS lists ONNX files that take float32 (1, 3, H, W) of any size. A peer is timed on input
that is already in that form, and its map is not thinned; pbfast goes from the array to a thin map.
"""

import os
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import pbfast
from pbfast import threads

PEERS = [Path(name) for name in os.environ.get("PBFAST_PEERS", "").split()]


def onnx_runtime(path, shape):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads.count(None)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})


def openvino(precision, path, shape):
    """Compiled for one size, which is its fastest way."""
    sys.modules["openvino_telemetry"] = None  # it would report each import over the network
    import openvino

    core = openvino.Core()
    if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        pytest.skip("this CPU lacks bfloat16")
    model = core.read_model(path)
    model.reshape(shape)
    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(model, "CPU", hints).create_infer_request()
    return partial(request.infer, share_inputs=True, share_outputs=True)


ENGINES = {
    "ONNX Runtime": cache(onnx_runtime),
    "OpenVINO": cache(partial(openvino, "f32")),
    "OpenVINO, bfloat16": cache(partial(openvino, "bf16")),
}


@pytest.mark.parametrize("engine", ["native", *ENGINES])
@pytest.mark.parametrize("peer", PEERS, ids=lambda path: path.stem)
def test_peer(timed, photos, peer, engine):
    job = f"peer {peer.stem}"
    if engine == "native":
        timed(job, engine, pbfast.pblite, photos, seconds=1.5)
        return
    batches = [np.float32(photo.transpose(2, 0, 1)[None] / 255).copy() for photo in photos]
    compiled = {batch.shape: ENGINES[engine](peer, batch.shape) for batch in batches}
    timed(job, engine, lambda batch: compiled[batch.shape](batch), batches, seconds=1.5)
