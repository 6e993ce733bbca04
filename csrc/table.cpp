// One instruction set's table of kernels.
#include "kernels.hpp"

namespace pbfast::PBFAST_ISA {

extern const Kernels kernels = {
    color_planes, correlate,          correlate_blocks, label_responses,
    nearest,      seed_centres,       minibatches,      ridges,
    hysteresis,   half_disc_gradient, half_disc_grid,   half_disc_product,
    peaks,        long_lines,         network_strip,
#ifdef __AVX2__
    64,
#else
    0,
#endif
};

}  // namespace pbfast::PBFAST_ISA
