"""Fast pb-lite boundary detection, CIFAR-10 networks, and split training.

`__init__.pyi` lists the public names. Each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# These need torch, so `import *` leaves them out.
_ON_TORCH = "background_bias gradcam infrared network nn open_run predict report split train"
__all__ = sorted(set(_names) - set(_ON_TORCH.split()))
