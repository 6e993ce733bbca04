// The kernels' arguments, and the table through which one instruction set's build is called.
// pbfast/backends/protocol.py says what each kernel computes. All are serial.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace pbfast {

// Strides count elements. Unless a kernel says otherwise, the last one is 1.
template <class T, int N>
struct Array {
  T* data;
  ptrdiff_t shape[N], stride[N];
};

constexpr int kMaps = 3;  // textons, brightness, colour

using Label = uint16_t;
using Plane = Array<const float, 2>;
using Indices = Array<const ptrdiff_t, 1>;

struct SeparableBank {
  Plane columns, rows, mix;
  Indices sources;
};

struct SpectralBank {
  Plane forward;
  Array<const float, 3> taps;
  Plane inverse;
};

struct DiscOutlines {
  const ptrdiff_t* offsets;  // (dy, dx) pairs
  const ptrdiff_t* counts;   // (radii, orientations, 3)
  const ptrdiff_t* sizes;    // (radii)
  const float* areas;        // (radii)
  ptrdiff_t radii, orientations, n_offsets, reach, wedge_area;
};

struct Layer {
  Plane kernel;  // (outputs, inputs * size * size)
  const float* bias;
  ptrdiff_t size, dilation;
  Array<const float, 3> added;  // its data is null if there is none
  bool doubled, relu;
};

using ColorPlanes = void(Array<const uint8_t, 3> rgb, Plane tones, bool lab, Array<float, 3> out);
using Correlate = void(Plane, const SeparableBank&, Indices rows, Array<float, 3> out);
using CorrelateBlocks = void(Plane, const SpectralBank&, ptrdiff_t top, Array<float, 3> out);
using LabelResponses = void(Plane, const SeparableBank&, Plane centres, ptrdiff_t step,
                            ptrdiff_t top, Array<Label, 2> out);
using Nearest = void(Plane points, Plane centres, Array<Label, 1> out);
using SeedCentres = ptrdiff_t(Plane points, Indices sample, Plane draws, Array<float, 2> centres);
using Minibatches = void(Plane points, Indices order, ptrdiff_t batch, float memory,
                         Array<float, 2> centres);
using Ridges = void(Array<const float, 3> planes, const SeparableBank&, float floor, ptrdiff_t top,
                    Array<float, 2> out);
using Hysteresis = void(Plane ridges, float high, float low, int levels, Array<float, 2> out);
using HalfDiscGradient = void(Array<const Label, 2>, const DiscOutlines&, ptrdiff_t top,
                              Array<float, 4> out);
using HalfDiscGrid = void(Array<const Label, 3>, const DiscOutlines&, ptrdiff_t top,
                          Array<float, 4> out);
using HalfDiscProduct = void(Array<const Label, 3>, const DiscOutlines&, ptrdiff_t top,
                             Array<float, 2> out);
using ApplyLayer = void(Array<const float, 3> in, const Layer&, ptrdiff_t top, Array<float, 3> out);
using Peaks = void(Plane values, float floor, float slack, ptrdiff_t top, Array<float, 2> out);

struct Kernels {
  ColorPlanes* color_planes;
  Correlate* correlate;
  CorrelateBlocks* correlate_blocks;
  LabelResponses* label_responses;
  Nearest* nearest;
  SeedCentres* seed_centres;
  Minibatches* minibatches;
  Ridges* ridges;
  Hysteresis* hysteresis;
  HalfDiscGradient* half_disc_gradient;
  HalfDiscGrid* half_disc_grid;
  HalfDiscProduct* half_disc_product;
  ApplyLayer* layer;
  Peaks* peaks;
};

#ifdef PBFAST_ISA
namespace PBFAST_ISA {
ColorPlanes color_planes;
Correlate correlate;
CorrelateBlocks correlate_blocks;
LabelResponses label_responses;
Nearest nearest;
SeedCentres seed_centres;
Minibatches minibatches;
Ridges ridges;
Hysteresis hysteresis;
HalfDiscGradient half_disc_gradient;
HalfDiscGrid half_disc_grid;
HalfDiscProduct half_disc_product;
ApplyLayer layer;
Peaks peaks;
}  // namespace PBFAST_ISA
#endif

}  // namespace pbfast
