// One layer of the learned step: a convolution over channels, with bias, addend and ReLU.
//
// A slab of rows is copied with its zero padding and read as one long row. Every tap is then the
// same row at an offset, and the layer is weighted sums of rows, with no narrow image wasting
// lanes.
#include "convolve.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

constexpr ptrdiff_t kSlabPixels = 1536;

// An odd number of cache lines, so that the channels spread over the cache's sets.
inline ptrdiff_t channel_pitch(ptrdiff_t floats) { return round_up(floats, 32) + 16; }

// Covers [0, width) with vectors, the last one overlapping, or pixel by pixel if none fits.
template <class Wide, class Narrow>
inline void each_vector(ptrdiff_t width, Wide wide, Narrow narrow) {
  if (width < kLanes) {
    for (ptrdiff_t x = 0; x < width; ++x) narrow(x);
    return;
  }
  for (ptrdiff_t x = 0; x < width - kLanes; x += kLanes) wide(x);
  wide(width - kLanes);
}

}  // namespace

void layer(Array<const float, 3> in, const Layer& layer, ptrdiff_t top, Array<float, 3> out) {
  const ptrdiff_t channels = in.shape[0], width = out.shape[2], taps = layer.size * layer.size;
  // With stride 2, the four pixels of each block become four channels.
  const bool halving = layer.size == 2;
  const ptrdiff_t margin = layer.size == 3 ? layer.dilation : 0,
                  planes = channels * (halving ? 4 : 1);
  const ptrdiff_t pitch = width + margin;  // a row's right padding is the next one's left
  const ptrdiff_t slab = min(max(kSlabPixels / pitch, 2 * margin + 1), out.shape[1]);
  const ptrdiff_t in_pitch = channel_pitch((slab + 2 * margin) * pitch + 2 * margin + kBlock);
  const ptrdiff_t out_pitch = channel_pitch(slab * pitch + kBlock);
  Buffer<float> padded(planes * in_pitch), sums(out.shape[0] * out_pitch), line(width + 1);
  Buffer<const float*> terms(channels * taps);
  padded.clear();
  line.clear();
  for (ptrdiff_t t = 0; t < channels * taps; ++t) {
    const ptrdiff_t shift = t % taps / 3 * margin * pitch + t % 3 * margin;
    terms[t] = padded + (halving ? t : t / taps) * in_pitch + shift;
  }

  for (ptrdiff_t first = 0; first < out.shape[1]; first += slab) {
    const ptrdiff_t rows = min(slab, out.shape[1] - first);
    for (ptrdiff_t p = 0; p < planes; ++p) {
      for (ptrdiff_t y = 0; y < rows + 2 * margin; ++y) {
        float* __restrict to = padded + p * in_pitch + y * pitch + margin;
        const ptrdiff_t source =
            halving ? 2 * (top + first + y) + p / 2 % 2 : top + first + y - margin;
        if (source < 0 || source >= in.shape[1]) {
          memset(to, 0, width * sizeof(float));
          continue;
        }
        const float* from = in.data + (halving ? p / 4 : p) * in.stride[0] + source * in.stride[1];
        if (halving) {
          for (ptrdiff_t x = 0; x < (in.shape[2] + 1 - p % 2) / 2; ++x) to[x] = from[2 * x + p % 2];
        } else {
          each_vector(
              width, [=](ptrdiff_t x) { store(to + x, load(from + x)); },
              [=](ptrdiff_t x) { to[x] = from[x]; });
        }
      }
    }
    // Block by block, so that all outputs use a block's inputs while they are in cache.
    for (ptrdiff_t x = 0; x < rows * pitch; x += kBlock) {
      weighted_sums(Rows{terms}, layer.kernel, 0, out.shape[0], x, x + kBlock, sums, out_pitch);
    }

    const float least = layer.relu ? 0 : -__builtin_inff();
    const Array<const float, 3>& added = layer.added;
    for (ptrdiff_t c = 0; c < out.shape[0]; ++c) {
      const float bias = layer.bias[c];
      for (ptrdiff_t y = 0; y < rows; ++y) {
        const float *sum = sums + c * out_pitch + y * pitch, *addend = line;
        if (added.data) {
          const float* from = added.data + c * added.stride[0] +
                              ((top + first + y) >> layer.doubled) * added.stride[1];
          float* __restrict to = line;
          if (!layer.doubled) {
            addend = from;
          } else if (y == 0 || (top + first + y) % 2 == 0) {
            for (ptrdiff_t x = 0; x < added.shape[2]; ++x) to[2 * x] = to[2 * x + 1] = from[x];
          }
        }
        float* to = out.data + c * out.stride[0] + (first + y) * out.stride[1];
        each_vector(
            width,
            [&](ptrdiff_t x) {
              store(to + x, max(load(sum + x) + load(addend + x) + bias, splat(least)));
            },
            [&](ptrdiff_t x) { to[x] = max(sum[x] + addend[x] + bias, least); });
      }
    }
  }
}

}  // namespace pbfast::PBFAST_ISA
