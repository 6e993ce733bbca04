"""No argument may take a kernel out of bounds; `make sanitize` gives these tests their teeth."""

import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from networks import random_inputs, random_network

import pbfast
from pbfast.backends.inference.native import NativeNetwork
from pbfast.backends.protocol import SpectralBank
from pbfast.classic import convolution, gradients


def valid_calls():
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.random(shape, np.float32)

    def labels(*shape):
        return rng.integers(1 << 16, size=shape, dtype=np.uint16)

    bank = convolution.separable(floats(2, 3), floats(3, 5), [0, 1, 1], floats(2, 3))
    blocks = SpectralBank(floats(4, 4), floats(2, 4, 6), floats(2, 4))
    discs, some = gradients.outlines((2, 3), 4), np.arange(6)
    return {
        "color_planes": [np.ones((6, 7, 3), np.uint8), floats(2, 256), True, floats(4, 6, 7)],
        "correlate": [floats(6, 7), bank, some, floats(2, 6, 7)],
        "correlate_blocks": [floats(6, 7), blocks, 1, floats(2, 5, 7)],
        "label_responses": [floats(6, 7), bank, floats(5, 2), 2, 0, labels(3, 4)],
        "nearest": [floats(6, 3), floats(5, 3), labels(6)],
        "seed_centres": [floats(6, 3), some, floats(5, 2), floats(5, 3)],
        "minibatches": [floats(6, 3), some, 4, 0.5, floats(5, 3)],
        "ridges": [floats(3, 6, 7), bank, 0.1, 0, floats(6, 7)],
        "hysteresis": [floats(6, 7), 0.2, 0.1, 4, floats(6, 7)],
        "half_disc_gradient": [labels(6, 7), discs, 0, floats(2, 4, 6, 7)],
        "half_disc_grid": [labels(3, 6, 7), discs, 0, floats(3, 8, 3, 4)],
        "peaks": [floats(8, 7), 0.1, 0.1, 1, floats(6, 7)],
        "long_lines": [floats(8, 7), 2, 1, floats(6, 7)],
        "half_disc_product": [labels(3, 6, 7), discs, 0, floats(6, 7)],
    }


def spoiled(value):
    """Versions of an argument, each with whether it is certain to be refused."""
    if isinstance(value, tuple):
        for name, part in value._asdict().items():
            if name != "wedges":  # which no native kernel reads
                yield from ((value._replace(**{name: bad}), sure) for bad, sure in spoiled(part))
    elif isinstance(value, np.ndarray):
        yield from ((bad, True) for bad in (value.astype("c8"), value[:0], "text"))
        yield from ((bad, False) for bad in (value[None], value[::-1], value[..., ::-1], value.T))
        for axis in range(value.ndim):
            yield np.delete(value, 0, axis), False
            yield np.concatenate([value, value], axis), False
        if value.dtype == np.intp:
            yield from ((value + shift, True) for shift in (-(10**6), 10**6, 2**62))
            yield from ((value + shift, False) for shift in (-1, 1))
        if value.dtype == np.float32:
            yield from ((np.full_like(value, bad), False) for bad in (np.nan, np.inf, -3e38, 0))
    elif isinstance(value, float):
        yield from ((bad, False) for bad in (np.nan, np.inf, -1.0, 0.0, 1e-45))
    else:
        yield from ((bad, False) for bad in (-1, 0, 1, 2**31 - 1, 2**63 - 1, -(2**63)))


@pytest.mark.parametrize("name", valid_calls())
def test_bad_arguments_are_refused_or_harmless(native, name):
    kernel = getattr(native, name)
    kernel(*valid_calls()[name])
    for place, value in enumerate(valid_calls()[name]):
        for bad, must_fail in spoiled(value):
            arguments = valid_calls()[name]
            arguments[place] = bad
            with (pytest.raises if must_fail else lambda e: suppress(*e))((ValueError, TypeError)):
                kernel(*arguments)


@pytest.mark.parametrize("name", valid_calls())
def test_a_read_only_output_is_refused(native, name):
    arguments = valid_calls()[name]
    arguments[-1].flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        getattr(native, name)(*arguments)


@pytest.mark.parametrize("in_bytes", [False, True])
def test_a_spoiled_network_or_strip_is_refused_or_harmless(native, in_bytes):
    rng = np.random.default_rng(1)
    network = random_network(rng, in_bytes)
    prepared, out = NativeNetwork(native, network), np.empty((9, 21), np.float32)
    calls = []
    prepared.compute = lambda *arguments: calls.append(arguments)
    prepared([cells.__getitem__ for cells in random_inputs(network, out.shape, rng)], out, 1)
    ((spans, inputs, rings, _, _),) = calls

    def run(layers=prepared.layers, spans=spans, inputs=inputs, rings=rings, out=out):
        native.network(layers).strip(spans, inputs, rings, out, 1).work(0)

    def with_one_spoiled(values):
        for i, value in enumerate(values):
            for bad, _ in spoiled(value):
                yield [*values[:i], bad, *values[i + 1 :]]

    run()
    changes = [{"layers": layers} for layers in with_one_spoiled(prepared.layers)]
    changes += [{"inputs": changed} for changed in with_one_spoiled(inputs)]
    changes += [{"rings": changed} for changed in with_one_spoiled(rings)]
    changes += [{"spans": bad} for bad, _ in spoiled(spans)] + [{"out": b} for b, _ in spoiled(out)]
    refused = 0
    for change in changes:
        try:
            run(**change)
        except (ValueError, TypeError):
            refused += 1
    assert refused > len(changes) / 2


def test_python_runs_while_a_kernel_does(native):
    points = np.random.default_rng(0).random((200_000, 16), np.float32)
    labels = np.full(len(points), 9999, np.uint16)
    worker = threading.Thread(target=native.nearest, args=(points, points[:2000], labels))
    worker.start()
    seen_half_done = False
    while worker.is_alive():
        seen_half_done |= labels[0] != 9999 and labels[-1] == 9999
    assert seen_half_done


def test_an_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("PBFAST_ISA", "mmx")
    with pytest.raises(ValueError, match=r"PBFAST_ISA.*mmx"):
        pbfast.sobel(np.eye(3))


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-g++"), reason="no compiler for ARM")
def test_the_kernels_compile_for_arm(tmp_path):
    sources = (Path(__file__).parents[2] / "csrc").glob("*.cpp")
    command = (
        "aarch64-linux-gnu-g++ -std=c++17 -O1 -Wall -Werror -DPBFAST_ISA=baseline -shared -fPIC"
    )
    kernels = [source for source in sources if source.name != "bindings.cpp"]
    subprocess.run(
        [*command.split(), *kernels, "-Wl,-z,defs", "-o", tmp_path / "arm.so"], check=True
    )
    assert (tmp_path / "arm.so").read_bytes()[18] == 183  # the ELF header's number for AArch64
