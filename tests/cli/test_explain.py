import numpy as np
import PIL.Image
from matplotlib.text import Text
from outputs import files

import pbfast

SHARED = {"dog-bank", "lm-small-bank", "lm-large-bank", "gabor-bank", "half-discs", "contact-sheet"}


def names(*stems):
    parts = "maps", "gradients", "boundaries", "regions"
    return SHARED | {f"{stem}-{part}" for stem in stems for part in parts}


def test_with_no_image_the_demo_photo_is_drawn(run, tmp_path):
    assert run("explain -o out") == (False, "10 figures: out\n")
    assert files(tmp_path / "out") == {f"{name}.png" for name in names("grace_hopper")}
    assert all(pbfast.read_image(path).std() > 20 for path in tmp_path.glob("out/*"))


def test_odd_files_are_drawn_or_named_and_no_input_is_overwritten(run, save, tmp_path, photo):
    save("in/$\\frac$.jpg")
    PIL.Image.new("L", (1, 1)).save("in/dog-bank.png")
    (tmp_path / "in/empty.png").touch()
    before = files(tmp_path / "in")
    failed, printed = run("explain in -o in --radii 3,6 --scale 0.5")
    assert failed
    assert "empty.png" in printed
    assert len(files(tmp_path / "in") - before) == 14
    assert pbfast.read_image("in/dog-bank.png").shape == (1, 1)


def test_the_figures_show_the_steps_and_the_supplied_baselines(photo):
    own = np.eye(150, 128, dtype=np.float32)
    figures = pbfast.explain(photo[..., ::-1], canny=own, seed=2, bgr=True)
    assert figures.keys() == names("image-1")
    s = pbfast.stages(photo, combine="classic", canny=own, seed=2)
    for name, wanted in {
        "boundaries": [photo, s.sobel, own, s.pb, pbfast.pblite(photo, seed=2)],
        "gradients": [photo, *s.strongest_gradients],
    }.items():
        shown = [
            image.get_array() for axes in figures[f"image-1-{name}"].axes for image in axes.images
        ]
        for got, want in zip(shown, wanted, strict=True):
            np.testing.assert_array_equal(got, want)
    assert "Canny, supplied" in {text.get_text() for text in figures["contact-sheet"].findobj(Text)}
    assert figures["half-discs"]._repr_png_().startswith(b"\x89PNG")


def test_the_hierarchy_is_drawn_with_its_cuts(photo):
    figure = pbfast.explain(photo)["image-1-regions"]
    _, ucm, *cuts = (image.get_array() for axes in figure.axes for image in axes.images)
    tree = pbfast.hierarchy(photo)
    np.testing.assert_array_equal(ucm, tree.ucm)
    counts = [len(np.unique(np.reshape(cut.data, (-1, 3)), axis=0)) for cut in cuts]
    assert counts[0] > counts[1] > counts[2] == tree.cut().max() + 1
