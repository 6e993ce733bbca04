"""An ONNX model in each runtime, as a function from its input to a list of outputs."""

import sys

import cv2

from pbfast import threads


def onnx_runtime(path, outputs=None):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads.count(None)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda image: session.run(outputs, {name: image})


def openvino_core():
    sys.modules["openvino_telemetry"] = None  # it would report each import over the network
    import openvino

    return openvino.Core()


def openvino(path, outputs=None, precision="f32", shape=None):
    """It is fastest when it is compiled for one shape. A call overwrites the last one's outputs."""
    core = openvino_core()
    model = core.read_model(path)
    if shape:
        model.reshape(shape)
    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(model, "CPU", hints).create_infer_request()

    def infer(image):
        results = request.infer(image, share_inputs=True, share_outputs=True)
        return [results[name] for name in outputs or results]

    return infer


def opencv(path, outputs):
    net = cv2.dnn.readNetFromONNX(str(path))

    def forward(image):
        net.setInput(image, "image")
        return net.forward(outputs)

    return forward


RUNTIMES = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino, "cv2.dnn": opencv}
