"""What the benchmarks are to show, and whether a run has shown it."""

TRAINED = "fastnet linear vgg19 vgg19-bn resnet34 resnet50 resnext50 densenet121".split()  # noqa: SIM905

# How many times as fast as a rival a contender is to be: job, contender, rival, floor, goal.
# numba, torch and NumPy run the network in floats, so only classic compares their kernels.
# Where the goal is None, only a floor has been set.
RATIOS = [
    ("pblite", "native", "plain NumPy", 350, None),
    ("pblite", "native", "1 thread", 1.6, 2),
    ("pblite", "numba", "native", 1 / 4, 1 / 2),
    ("pblite", "torch", "plain NumPy", 5, None),
    ("pblite, classic", "native", "plain NumPy", 900, 1300),
    ("pblite, classic", "native", "1 thread", 1.6, 2),
    ("pblite, classic", "numba", "native", 0.4, None),
    ("pblite, classic", "torch", "plain NumPy", 5, None),
    ("half_disc_gradient", "numba", "native", 0.4, None),
    ("correlate, 200 filters", "native", "OpenCV + scikit-learn", 2, None),
    *((f"kmeans, {d}-D", "native", "OpenCV + scikit-learn", 5, None) for d in (3, 20, 200)),
    ("500 BSDS images", "pbfast detect", "a loop over arrays", 0.8, 1),
    ("500 BSDS images", "pbfast detect", "a loop with OpenCV", 1.3, 2),
]
PEER_FLOOR, PEER_GOAL = 3.3, 5  # against each peer in its fastest engine

PHOTOS = {"1920x1080": (18, 8), "4000x3000": (45, 20)}  # the default's time: floor, goal
TIME_PER_PIXEL = 1.3  # from VGA up, relative to 481x321
SMALL_SHARE, SMALL_SECONDS = 0.2, 0.002  # 64x64 meets one of these
BASE_BYTES, BYTES_PER_PIXEL = 200e6, 32
FIRST_CALL_SECONDS = {"native": 0.5, "numba": 2}
TRAINING_SPEED = 2  # times that of a plain loop
INERTIA = 1.05
CUDA_IMAGES_A_SECOND = 3000  # on an H100


def verdict(met):
    return "met" if met else "MISSED"


def verdicts(times):
    """A line for each target whose contenders have run. `times[job][contender]` is in seconds."""
    ratios = list(RATIOS)
    for job, row in times.items():
        if job.startswith("peer") and (engines := row.keys() - {"native"}):
            ratios.append((job, "native", min(engines, key=row.get), PEER_FLOOR, PEER_GOAL))
    for job, ours, rival, floor, goal in ratios:
        if {ours, rival} <= times.get(job, {}).keys():
            ratio = times[job][rival] / times[job][ours]
            results = (
                f"{name} {target}: {verdict(ratio >= target)}"
                for name, target in (("floor", floor), ("goal", goal))
                if target
            )
            yield f"{job}, {ours} / {rival}: {ratio:,.2f}x; {'; '.join(results)}"
    if {"64x64", "481x321", "640x480", "4000x3000"} <= times.keys():
        yield from _size_verdicts(times)


def _size_verdicts(times):
    for size, (floor, goal) in PHOTOS.items():
        photos = times[size]["pblite"] / times["481x321"]["pblite"]
        results = (
            f"floor {floor}: {verdict(photos <= floor)}; goal {goal}: {verdict(photos <= goal)}"
        )
        yield f"pblite, {size}: the time of {photos:.1f} photos; {results}"
    for name in ("scale=1", "classic"):
        usual, small = times["481x321"][name], times["64x64"][name]
        met = small <= SMALL_SHARE * usual or small < SMALL_SECONDS
        yield f"{name}, 64x64: {small / usual:.2f} of 481x321: {verdict(met)}"
        sizes = (640, 480), (1920, 1080), (4000, 3000)
        worst = max(times[f"{w}x{h}"][name] / (w * h) for w, h in sizes) * 481 * 321 / usual
        met = worst <= TIME_PER_PIXEL
        yield f"{name}, time a pixel from VGA up: at most {worst:.2f}x: {verdict(met)}"
