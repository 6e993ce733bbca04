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

// pbfast/backends/inference/packing.py says what a layer's fields mean.
enum LayerKind { kInput, kConvolution, kMax, kMean, kLogits };
enum Upsampling { kRepeat = 1, kShuffle };
constexpr int kOutputBlock = 16, kRingMargin = 4;

struct NetworkLayer {
  ptrdiff_t kind, channels, cell, step, zero, source, added, upsample, size, stride, dilation,
      terms;
  bool relu;
  const float *gains, *offsets, *added_gains;
  const int32_t* kernel;  // the bits of floats, or four int8 each
};

// A layer's result for one image, and the rows of it that a strip computes.
struct Map {
  void* ring;
  ptrdiff_t ring_rows, rows, columns, start, stop;
  Array<const uint8_t, 3> pixels;  // an input has one of these two
  Array<const float, 3> values;
};

struct Strip {
  const NetworkLayer* layers;
  const Map* maps;
  ptrdiff_t layer_count;
  bool bytes;
  ptrdiff_t longest_row;  // in values, with its margins
  Array<float, 2> out;
  ptrdiff_t workers;
  int32_t* claimed;   // for each worker's part: of how many layers someone has taken it
  int32_t* finished;  // parts, over all layers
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
using NetworkStrip = void(const Strip&, ptrdiff_t worker);
using Peaks = void(Plane values, float floor, float slack, ptrdiff_t top, Array<float, 2> out);
using LongLines = void(Plane thin, ptrdiff_t reach, ptrdiff_t top, Array<float, 2> out);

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
  Peaks* peaks;
  LongLines* long_lines;
  NetworkStrip* network_strip;
  int weight_limit;  // the largest weight in a network of bytes; 0 if there are only floats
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
NetworkStrip network_strip;
Peaks peaks;
LongLines long_lines;
}  // namespace PBFAST_ISA
#endif

}  // namespace pbfast
