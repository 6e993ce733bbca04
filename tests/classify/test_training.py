import json
import subprocess
import sys
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import pbfast
from pbfast.classify.data.sources import read_data
from pbfast.classify.training import determinism, recipes


def weights(run):
    return load_file(run.path / "weights.safetensors")


def test_a_run_learns_and_holds_its_record(trained):
    names = {"settings.json", "metrics.csv", "summary.json", "weights.safetensors"}
    names |= {"samples.safetensors", ".pbfast.lock"}
    assert {path.name for path in trained.path.iterdir()} == names
    summary = json.loads((trained.path / "summary.json").read_text())
    assert (summary["train_accuracy"], summary["test_accuracy"]) == (100, 100)
    assert summary["test_confusion"] == [[4, 0], [0, 4]]
    assert min(summary[key] for key in ("parameters", "train_seconds", "inference_ms")) > 0
    assert [row["epoch"] for row in trained.metrics] == list(range(1, 21))


@pytest.mark.parametrize(("model", "recipe"), [("fastnet", "fast"), ("simple", "paper")])
def test_both_recipes_learn_even_with_one_image_over(
    shapes_folder, tmp_path, device, model, recipe
):
    run = pbfast.train(
        model,
        shapes_folder,
        tmp_path,
        recipe=recipe,
        epochs=8,
        batch_size=31,
        device=device,
        second_runs=False,
    )
    assert run.summary["test_accuracy"] == 100


def test_every_form_of_a_picture_gets_the_same_prediction(trained, shapes_folder):
    path = shapes_folder / "test/images/bar/0.png"
    x = pbfast.read_image(path)
    forms = [
        path,
        x,
        x / 255,
        x / 1,
        x.astype("i4"),
        x.astype("u2") * 257,
        torch.tensor(x).movedim(2, 0),
    ]
    _, labels, confidences = zip(*pbfast.predict(trained, forms), strict=True)
    assert set(labels) == {"bar"}
    assert max(confidences) - min(confidences) < 0.005


def test_the_papers_recipe_is_adamw_with_its_decays(shapes_folder, tmp_path, monkeypatch):
    seen, step = [], torch.optim.AdamW.step

    def watched(self):
        seen.append((self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]))
        step(self)

    monkeypatch.setattr(torch.optim.AdamW, "step", watched)
    run = pbfast.train("simple", shapes_folder, tmp_path, recipe="paper", limit=4, size=32)
    assert (run.settings.batch_size, run.settings.augment) == (128, "curriculum")
    assert seen == [(1e-3 * 0.9**epoch, 1e-4) for epoch in range(50)]


def dropping():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 2))


STARTS = {
    "fast": partial(pbfast.train, model="fastnet"),
    "own, with dropout": partial(pbfast.train, model=dropping(), recipe="paper", augment="always"),
    "split-frozen": partial(pbfast.split, method="split-frozen"),
    "split-swap": partial(pbfast.split, method="split-swap"),
}


@pytest.mark.parametrize("name", STARTS)
def test_a_run_that_is_stopped_again_and_again_comes_to_the_same_result(
    shapes_folder, tmp_path, monkeypatch, device, name
):
    data = read_data(shapes_folder, size=32, masks=True).subsampled(8, 0)
    start = partial(
        STARTS[name], data=data, epochs=8, batch_size=4, device=device, second_runs=False
    )
    state = torch.get_rng_state()
    whole = start(out=tmp_path / "whole")
    assert torch.equal(state, torch.get_rng_state())
    step, taken = recipes.Optimiser.step, []

    def stopping(*arguments):
        taken.append(step(*arguments))
        if len(taken) % 3 == 0:  # halfway through the second epoch of each attempt
            raise KeyboardInterrupt

    monkeypatch.setattr(recipes.Optimiser, "step", stopping)
    for _ in range(7):
        with pytest.raises(KeyboardInterrupt):
            start(out=tmp_path / "stopped")
    with pytest.raises(ValueError, match="unfinished run with another seed"):
        start(out=tmp_path / "stopped", seed=1)
    with pytest.raises(ValueError, match="not finished"):
        pbfast.open_run(tmp_path / "stopped")
    stopped = start(out=tmp_path / "stopped")
    torch.testing.assert_close(weights(stopped), weights(whole), rtol=0, atol=0)
    assert [row["test_loss"] for row in stopped.metrics] == [
        row["test_loss"] for row in whole.metrics
    ]


def test_the_test_images_have_no_say_in_the_weights(shapes_folder, tmp_path):
    data = read_data(shapes_folder)
    other = type(data)(data.classes, data.train, data.train[:3])
    first, second = (
        pbfast.train("fastnet", d, tmp_path / str(id(d)), epochs=2) for d in (data, other)
    )
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)
    assert first.summary["temperature"] == second.summary["temperature"]


def test_a_folder_in_use_is_refused_and_its_run_goes_on(shapes_folder, tmp_path, monkeypatch):
    train = partial(pbfast.train, "simple", shapes_folder, tmp_path, epochs=1, second_runs=False)
    step, errors = recipes.Optimiser.step, []

    def intruding(*arguments):
        for options in ({}, {"seed": 1, "overwrite": True}):
            with pytest.raises(ValueError, match="another run is using") as error:
                train(**options)
            errors.append(error)
        step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(recipes.Optimiser, "step", intruding)
        assert (train().settings.seed, len(errors)) == (0, 2)
    assert train(seed=1, overwrite=True).settings.seed == 1


def test_only_attention_runs_under_deterministic_algorithms():
    seen = {}

    def note(name, *_):
        seen[name] = torch.are_deterministic_algorithms_enabled()

    x = torch.randn(1, 1, 4, 8, requires_grad=True)
    inner = 2 * x
    attended = nn.functional.scaled_dot_product_attention(inner, inner, inner)
    loss = attended.square().sum()
    (want,) = torch.autograd.grad(loss, x, retain_graph=True)
    for name, node in {"after": loss, "attention": attended, "before": inner}.items():
        node.grad_fn.register_hook(partial(note, name))
    determinism.backward(loss)
    assert seen == {"after": False, "attention": True, "before": False}
    assert not torch.are_deterministic_algorithms_enabled()
    torch.testing.assert_close(x.grad, want)


def test_nothing_is_overwritten_silently(shapes_folder, tmp_path):
    train = partial(pbfast.train, "simple", out=tmp_path / "run", epochs=1)
    before = weights(train(shapes_folder))
    with pytest.raises(ValueError, match=r"finished run.*--overwrite"):
        train(shapes_folder)
    with pytest.raises(ValueError, match="not a folder"):
        train(tmp_path / "absent", overwrite=True)
    torch.testing.assert_close(weights(pbfast.open_run(tmp_path / "run")), before)
    assert train(shapes_folder, seed=1, overwrite=True).settings.seed == 1
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.raises(ValueError, match="not a run of pbfast"):
        train(shapes_folder, out=tmp_path, overwrite=True)


def test_a_loss_that_is_not_finite_stops_the_run(shapes_folder, tmp_path):
    with pytest.raises(ValueError, match=r"NaN or infinite in epoch \d.*--lr"):
        pbfast.train(dropping(), shapes_folder, tmp_path, lr=1e30, epochs=5)
    assert not (tmp_path / "summary.json").exists()


def test_a_run_of_a_newer_format_is_named(tmp_path):
    (tmp_path / "settings.json").write_text('{"format": 3}')
    with pytest.raises(ValueError, match="needs a newer pbfast"):
        pbfast.open_run(tmp_path)


TEAM = """
import atexit, glob, sys, torch, pbfast

def print_threads():
    names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
    print(f"threads of gloo: {sum('gloo' in name for name in names)}", flush=True)

if __name__ == "__main__":
    atexit.register(print_threads)  # it runs after pbfast's own handler
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4800, 2))
data, out, options = *sys.argv[1:], {"device": "cpu", "batch_size": 11, "epochs": 3}
pbfast.train(network, data, out + "/linear", augment="none", lr=1e-4, **options)
run = pbfast.split(data, out + "/split", model="simple", method="split-frozen", seeds=2,
                   second_runs=False, **options)
print(f"seeds: {len(run.seeds)}", flush=True)
"""


def test_two_processes_train_as_one(shapes_folder, tmp_path, monkeypatch):
    (tmp_path / "team.py").write_text(TEAM)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    printed = subprocess.check_output(
        [*torchrun, "team.py", shapes_folder, "two"], cwd=tmp_path, text=True
    )
    assert printed.count("seeds: 2") == 2
    # One that outlives Python can abort the process.
    assert printed.count("threads of gloo: 0") == 2
    monkeypatch.setattr(sys, "argv", ["", str(shapes_folder), str(tmp_path / "one")])
    exec(TEAM, {})
    one, two = (pbfast.open_run(tmp_path / name / "linear") for name in ("one", "two"))
    losses = [[row["train_loss"] for row in run.metrics] for run in (one, two)]
    assert losses[0] == pytest.approx(losses[1], abs=2e-3)
    assert one.summary["temperature"] == pytest.approx(two.summary["temperature"], rel=0.1)
    assert losses[0][0] - losses[0][2] > 0.05
