"""An exported model in each runtime: a function from the input `image` to the named outputs."""

import sys

import cv2

from pbfast import threads


def onnx_runtime(path, outputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads.count(None)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda image: session.run(outputs, {"image": image})


def openvino(path, outputs):
    sys.modules["openvino_telemetry"] = None  # it would report each import over the network
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def infer(image):
        results = compiled({"image": image})
        return [results[name] for name in outputs]

    return infer


def opencv(path, outputs):
    net = cv2.dnn.readNetFromONNX(str(path))

    def forward(image):
        net.setInput(image, "image")
        return net.forward(outputs)

    return forward


RUNTIMES = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino, "cv2.dnn": opencv}
