"""What the benchmarks are to show."""

TRAINED = "fastnet linear vgg19 vgg19-bn resnet34 resnet50 resnext50 densenet121".split()  # noqa: SIM905

# How many times as fast as a rival a contender is to be: job, contender, rival, floor, goal.
RATIOS = [
    ("pblite", "native", "plain NumPy", 350, 350),
    ("pblite", "native", "peer", 2, 2),
    ("pblite", "numba", "native", 0.4, 0.4),
    ("pblite", "torch", "plain NumPy", 5, 5),
    ("pblite, classic", "native", "plain NumPy", 300, 1000),
    ("pblite, classic", "numba", "native", 0.4, 0.4),
    ("pblite, classic", "torch", "plain NumPy", 5, 5),
    ("half_disc_gradient", "numba", "native", 0.4, 0.4),
    ("correlate, 200 filters", "native", "OpenCV + scikit-learn", 2, 2),
    *((f"kmeans, {d}-D", "native", "OpenCV + scikit-learn", 5, 5) for d in (3, 20, 200)),
    ("500 BSDS images", "pbfast detect", "a loop over arrays", 0.8, 1),
]

SECOND_THREAD = 1.6
TIME_PER_PIXEL = 1.3  # from VGA up, relative to 481x321
SMALL_SHARE, SMALL_SECONDS = 0.2, 0.002  # 64x64 meets one of these
BASE_BYTES, BYTES_PER_PIXEL = 200e6, 32
FIRST_CALL_SECONDS = {"native": 0.5, "numba": 2}
TRAINING_SPEED = 2  # times that of a plain loop
INERTIA = 1.05
CUDA_IMAGES_A_SECOND = 1000  # on an H100


def verdict(met):
    return "met" if met else "MISSED"
