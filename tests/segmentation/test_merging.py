import higra
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure, segmentation

import pbfast
from pbfast.segmentation.merging import hierarchy, regions, superpixels

sides = st.integers(1, 40)
seeds = st.integers(0, 2**32 - 1)


def assert_connected(labels, count):
    assert labels.dtype == np.int32
    assert np.array_equal(np.unique(labels), np.arange(count))
    assert measure.label(labels, background=-1, connectivity=1).max() == count


def assert_same_partition(first, second):
    pairs = np.unique(np.stack([first.ravel(), second.ravel()]), axis=1).shape[1]
    assert pairs == len(np.unique(first)) == len(np.unique(second))


def random_map(seed, shape):
    return 0.1 + 0.4 * np.random.default_rng(seed).random(shape, np.float32)


def disc(shape, radius):
    rows, columns = np.indices(shape)
    return np.hypot(rows - shape[0] / 2.1, columns - shape[1] / 1.9) < radius


def painted(mask):
    return np.where(mask[..., None], (200, 40, 40), (30, 90, 200)).astype(np.uint8)


@given(seeds, sides, sides)
def test_basins_are_the_pixels_that_descend_to_one_minimum(seed, height, width):
    # Steps this large are safe from the breaking of ties.
    steps = np.random.default_rng(seed).permutation(height * width).reshape(height, width)
    relief = np.pad(steps, 1, constant_values=steps.size)

    def minimum(place):
        row, column = place
        around = place, (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        lowest = min(around, key=relief.__getitem__)
        return relief[place] if lowest == place else minimum(lowest)

    expected = [minimum((row + 1, column + 1)) for row, column in np.ndindex(height, width)]
    found = hierarchy(boundaries=(steps + 1) / (2 * steps.size)).basins
    assert_same_partition(found, np.array(expected))


@pytest.mark.parametrize("seed", range(4))
def test_the_hierarchy_of_a_map_is_higras_average_linkage(seed):
    """In these maps no merge hangs on two borders within 0.1%, which may go in either order."""
    strength = random_map(seed, (14, 11))
    tree = hierarchy(boundaries=strength)

    grid = higra.get_4_adjacency_graph(strength.shape)
    graph = higra.make_region_adjacency_graph_from_labelisation(grid, tree.basins)
    weights = higra.weight_graph(grid, strength, higra.WeightFunction.max)
    means = higra.rag_accumulate_on_edges(graph, higra.Accumulators.mean, weights)
    lengths = higra.rag_accumulate_on_edges(graph, higra.Accumulators.counter, weights)
    reference, levels = higra.binary_partition_tree_average_linkage(graph, means, lengths)

    assert tree.levels == pytest.approx(levels[reference.num_leaves() :], rel=2e-3)
    between = higra.graph_4_adjacency_2_khalimsky(grid, higra.saliency(reference, levels))
    between = np.pad(between, (0, 1))
    assert tree.ucm == pytest.approx(np.maximum(between[1::2, ::2], between[::2, 1::2]), rel=2e-3)


@given(seeds, st.integers(1, 20), st.integers(1, 20))
def test_each_merge_is_across_the_weakest_border(seed, height, width):
    strength = random_map(seed, (height, width))
    tree = hierarchy(boundaries=strength)
    pixels = np.array(higra.get_4_adjacency_graph(strength.shape).edge_list(), int)
    ends, weights = tree.basins.ravel()[pixels], strength.ravel()[pixels].max(0)
    for kept, absorbed in tree.merges:
        apart = ends[0] != ends[1]
        ends, weights = np.sort(ends[:, apart], axis=0), weights[apart]
        pairs, which = np.unique(ends[0] * 10_000 + ends[1], return_inverse=True)
        means = np.bincount(which, weights) / np.bincount(which)
        (merged,) = means[pairs == min(kept, absorbed) * 10_000 + max(kept, absorbed)]
        assert merged <= 1.001 * means.min()
        ends[ends == absorbed] = kept


@given(seeds, sides, sides, st.floats(0, 1), st.sampled_from([1, 2, 5]))
def test_any_n_gives_exactly_so_many_connected_pieces(seed, height, width, share, zoom):
    strength = random_map(seed, (height, width))
    shape = height * zoom - (height > 9), width * zoom - (width > 9)
    picture = np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)

    n = max(round(share**3 * np.prod(shape)), 1)
    labels = superpixels(picture, n, boundaries=strength)
    assert labels.shape == shape
    assert_connected(labels, n)

    tree = hierarchy(picture, boundaries=strength)
    n = max(round(share * tree.max_regions), 1)
    assert_connected(tree.cut(n), n)


def test_cuts_are_nested_and_agree_with_the_ucm(photo):
    tree = hierarchy(photo)
    fine, coarse = tree.cut(n=40), tree.cut(level=0.1)
    assert_connected(fine, 40)
    assert 1 < coarse.max() < 40
    assert_same_partition(fine, fine * 100 + coarse)
    borders = np.diff(coarse, axis=0, append=coarse[-1:]) != 0
    borders |= np.diff(coarse, axis=1, append=coarse[:, -1:]) != 0
    assert np.array_equal(tree.ucm > 0.1, borders)
    assert np.array_equal(regions(photo, level=0.1), coarse)
    assert np.array_equal(regions(photo), tree.cut())


def test_a_picture_detected_at_a_larger_scale_keeps_its_size(photo):
    labels = regions(photo[:51, :40], 4, scale=2.5)
    assert labels.shape == (51, 40)
    assert_connected(labels, 4)


def test_superpixels_have_similar_sizes_and_suit_scikit_image(photo):
    labels = superpixels(photo, 60)
    areas = np.array([piece.area for piece in measure.regionprops(labels + 1)])
    assert len(areas) == 60
    assert areas.max() < 3 * areas.mean()
    assert areas.std() < 0.7 * areas.mean()
    assert segmentation.mark_boundaries(photo, labels).shape == photo.shape


def test_a_plain_shape_is_cut_out_exactly():
    mask = disc((120, 150), 40)
    assert_same_partition(regions(painted(mask)), mask)
    labels = superpixels(painted(mask), 30)
    inside = np.bincount(labels.ravel(), mask.ravel()) > np.bincount(labels.ravel()) / 2
    assert np.count_nonzero(inside[labels] != mask) <= 2


@pytest.mark.parametrize("shape", [(640, 800), (701, 563)])
def test_borders_found_at_a_small_scale_follow_the_full_pictures_edges(shape):
    mask = disc(shape, 200)
    noise = np.random.default_rng(0).integers(0, 20, (*shape, 3), np.uint8)
    labels = regions(painted(mask) + noise, scale=0.14)
    assert_connected(labels, 2)
    assert np.count_nonzero((labels != labels[0, 0]) != mask) < 20  # of 1,250 on the outline


@pytest.mark.parametrize("width", [1, 4])
def test_gaps_in_a_binary_map_are_closed(width):
    mask = disc((80, 90), 25)
    lines = mask & ~ndimage.binary_erosion(mask, iterations=width)
    lines[36:41, :45] = False
    labels = regions(boundaries=lines)
    assert_connected(labels, 2)
    assert np.mean((labels != labels[0, 0]) == mask) > 0.94


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (60, 50)])
def test_a_flat_picture_is_one_region(shape):
    flat = np.full(shape, 90, np.uint8)
    assert np.array_equal(regions(flat), np.zeros(shape))
    assert not hierarchy(flat).ucm.any()
    assert not regions(boundaries=np.zeros(shape)).any()


def test_a_flat_picture_gets_even_superpixels():
    areas = np.bincount(superpixels(np.zeros((90, 120)), 24).ravel())
    assert len(areas) == 24
    assert areas.max() <= 2 * areas.mean()
    assert areas.min() >= 0.4 * areas.mean()


def test_the_form_of_the_input_does_not_matter(photo, tmp_path):
    expected = superpixels(photo, 20)
    assert np.array_equal(superpixels(photo / 255, 20), expected)
    assert np.array_equal(superpixels(photo[..., ::-1], 20, bgr=True), expected)
    assert np.array_equal(superpixels(np.asfortranarray(photo), 20, threads=3), expected)


def test_a_batch_of_tensors_gives_a_tensor_of_labels(photo):
    torch = pytest.importorskip("torch")
    batch = torch.from_numpy(np.stack([photo, photo[::-1]])).permute(0, 3, 1, 2)
    labels = regions(batch, 5)
    assert (labels.shape, labels.dtype) == ((2, 150, 128), torch.int32)
    assert torch.equal(labels[1], regions(batch[1], 5))
    assert np.array_equal(hierarchy(batch)[0].cut(5), labels[0])


def test_thin_maps_give_regions_too():
    mask = disc((120, 150), 40)
    picture = painted(mask)
    classic = regions(picture, 2, combine="classic")
    for labels in classic, regions(boundaries=pbfast.pblite(picture)):
        assert_connected(labels, 2)
        assert np.mean((labels != labels[0, 0]) == mask) > 0.98


FLAT = np.zeros((10, 20))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regions(FLAT, 0), "n must be an integer of at least 1"),
        (lambda: superpixels(FLAT, 2.5), "n must be an integer"),
        (lambda: regions(FLAT, 2), "n is 2, but .* at most 1"),
        (lambda: superpixels(FLAT, 201), "only 200 pixels"),
        (lambda: regions(FLAT, 1, level=0.5), "not both"),
        (lambda: regions(FLAT, level=2), "level must be a number from 0 to 1"),
        (lambda: regions(FLAT, thin=False), "thin is for"),
        (lambda: regions(), "give an image"),
        (lambda: regions(FLAT, boundaries=FLAT.T), "does not fit"),
        (lambda: regions(boundaries=FLAT + 1), "mostly white"),
        (lambda: regions(boundaries=FLAT * np.nan), "NaN"),
        (lambda: regions(FLAT, boundaries=FLAT, scale=0.5), "leave out scale"),
    ],
)
def test_impossible_requests_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_small_objects_within_one_background_stay_regions():
    y, x = np.mgrid[:40, :40]
    tile = np.where(np.hypot(y - 20, x - 20) <= 7, 170, 40)
    field = np.tile(tile, (6, 6)) + np.random.default_rng(0).normal(0, 3, (240, 240))
    assert len(np.unique(pbfast.regions(field)[20::40, 20::40])) == 36


def test_a_background_does_not_leak_in_along_thin_lines():
    desk = np.full((1500, 1100, 3), (60, 120, 150), np.uint8)
    desk[200:1300, 200:900] = 240
    for top in range(260, 1300, 60):
        desk[top : top + 3, 200:900] = 120
    assert np.ptp(pbfast.regions(desk, n=2)[210:1290, 210:890]) == 0
