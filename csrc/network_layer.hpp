// A layer of the learned step's network, in bytes or in floats.
//
// Maps have their channels last. A term of a cell, one float or four bytes, is copied to every lane
// and multiplied by a vector of weights for neighbouring outputs. A register tile holds the sums of
// several cells and several such vectors, so that each load feeds several multiply-adds.
#pragma once

#include "kernels.hpp"
#include "vector.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace pbfast {
namespace {

// How a map's values are stored and multiplied.
template <class Value>
struct Arithmetic;

template <>
struct Arithmetic<float> {
  using Sums = Floats;
  static Sums multiply_add(Sums sums, Ints term, Ints weights) {
    return sums + (Floats)term * (Floats)weights;
  }
  static Floats as_floats(Sums sums) { return sums; }
  static Floats read(const float* from) { return load(from); }
  static void write(float* to, Floats values, Floats least) { store(to, max(values, least)); }
  static float rounded(float value) { return value; }
};

#ifdef __AVX2__
template <>
struct Arithmetic<uint8_t> {
  using Sums = Ints;
  // Without VNNI, pairs of products are summed in 16 bits, which limits the weights to 7.
  static Sums multiply_add(Sums sums, Ints term, Ints weights) {
#if defined(__AVX512VNNI__)
    // With the intrinsic, GCC 12 copies every sum to another register and back.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(term), "v"(weights));
    return sums;
#elif defined(__AVX512F__)
    const __m512i pairs = _mm512_maddubs_epi16((__m512i)term, (__m512i)weights);
    return sums + (Ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#else
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)term, (__m256i)weights);
    return sums + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#endif
  }
  static Floats as_floats(Sums sums) { return to_floats(sums); }
  static Floats read(const uint8_t* from) {
#ifdef __AVX512F__
    return to_floats(
        (Ints)_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_si128((const __m128i*)from)));
#else
    return to_floats((Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)from)));
#endif
  }
  // Byte 0 stands for 0 after a ReLU, so saturation is the ReLU.
  static void write(uint8_t* to, Floats values, Floats) {
#ifdef __AVX512F__
    const __m512i whole =
        _mm512_maskz_cvtps_epi32(0xffff, _mm512_maskz_max_ps(0xffff, values, Floats{}));
    _mm_storeu_si128((__m128i*)to, _mm512_maskz_cvtusepi32_epi8(0xffff, whole));
#else
    const __m256i whole = _mm256_cvtps_epi32(values);
    const __m128i words =
        _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storel_epi64((__m128i*)to, _mm_packus_epi16(words, words));
#endif
  }
  static uint8_t rounded(float value) { return min(max(value + 0.5f, 0.f), 255.f); }
};
#endif

// e^x as a power of 2 times a polynomial in the rest.
inline Floats logistic(Floats logits) {
  const Floats x = min(max(logits * -1.44269504f, splat(-100)), splat(100));
  const Ints power = __builtin_convertvector(x + 127.5f, Ints);
  const Floats r = (x - to_floats(power - 127)) * 0.693147181f;
  Floats series = splat(1);
  PBFAST_UNROLL for (int n = 6; n > 0; --n) series = 1 + series * r * (1.f / n);
  return 1 / (1 + series * (Floats)(power << 23));
}

// One layer's work on rows of a strip.
template <class Value>
class LayerRows {
  using Math = Arithmetic<Value>;
  static constexpr int kTermValues = 4 / sizeof(Value);

 public:
  LayerRows(const Strip& strip, ptrdiff_t index, const Value* zeros, float* scratch)
      : strip_(strip),
        layer_(strip.layers[index]),
        map_(strip.maps[index]),
        zeros_(zeros),
        scratch_(scratch) {}

  void compute(ptrdiff_t first, ptrdiff_t last) {
    if (layer_.kind == kConvolution || layer_.kind == kLogits) {
      convolve<kRegisters == 32 ? 4 : 2>(0, first, last);
    }
    for (ptrdiff_t y = first; y < last && layer_.kind != kLogits; ++y) {
      Value* cells = row(map_, layer_.cell, y);
      if (layer_.kind == kInput) take_input(y, cells);
      if (layer_.kind == kMax || layer_.kind == kMean) pool(y, cells);
      const ptrdiff_t margin = kRingMargin * layer_.cell;
      memset(cells - margin, layer_.zero, margin * sizeof(Value));
      memset(cells + map_.columns * layer_.cell, layer_.zero, margin * sizeof(Value));
    }
  }

 private:
  static Value* row(const Map& map, ptrdiff_t cell, ptrdiff_t y) {
    const ptrdiff_t cells = y % map.ring_rows * (map.columns + 2 * kRingMargin) + kRingMargin;
    return static_cast<Value*>(map.ring) + cells * cell;
  }

  // The source's rows that row y reads, each from the left padding on.
  void find_taps(ptrdiff_t y) {
    const Map& source = strip_.maps[layer_.source];
    const NetworkLayer& made = strip_.layers[layer_.source];
    const ptrdiff_t padding = layer_.dilation * (layer_.size - 1) / 2;
    for (ptrdiff_t i = 0; i < layer_.size; ++i) {
      const ptrdiff_t at = y * layer_.stride - padding + i * layer_.dilation;
      const bool inside = at >= 0 && at < source.rows;
      taps_[i] = inside ? row(source, made.cell, at) - padding * made.cell
                        : zeros_ + (made.zero ? strip_.longest_row : 0);
    }
  }

  void take_input(ptrdiff_t y, Value* __restrict cells) const {
    const ptrdiff_t columns = map_.columns, cell = layer_.cell;
    if (map_.pixels.data) {
      const uint8_t* __restrict rgb = map_.pixels.data + (y - map_.start) * map_.pixels.stride[0];
      constexpr bool bytes = sizeof(Value) == 1;
      ptrdiff_t x = 0;
#ifdef __AVX2__
      const __m128i spread = _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1);
      for (; bytes && x + 6 <= columns; x += 4) {
        const __m128i four =
            _mm_shuffle_epi8(_mm_loadu_si128((const __m128i*)(rgb + 3 * x)), spread);
        _mm_storeu_si128((__m128i*)(cells + 4 * x), _mm_or_si128(four, _mm_set1_epi32(192u << 24)));
      }
#endif
      for (; x < columns; ++x) {
        PBFAST_UNROLL for (int c = 0; c < 4; ++c) {
          const uint8_t level = c < 3 ? rgb[3 * x + c] : 192;
          cells[4 * x + c] = bytes ? level : (level - 128) * (1.f / 64);
        }
      }
      return;
    }
    // Inputs come with their channels apart, so a square of them is turned in registers.
    const Array<const float, 3>& values = map_.values;
    const float* from = values.data + (y - map_.start) * values.stride[0];
    // A cell that is shorter than a vector overhangs into later ones, which are then written.
    ptrdiff_t x = 0;
    for (; values.stride[1] == 1 && x + kLanes <= columns; x += kLanes) {
      for (ptrdiff_t next = 0; next < cell; next += kLanes) {
        const ptrdiff_t c = max<ptrdiff_t>(min(next, cell - kLanes), 0);
        Floats v[kLanes];
        PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) {
          v[i] = load(from + min(c + i, layer_.channels - 1) * values.stride[2] + x);
        }
        transpose(v);
        const Floats gains = load(layer_.gains + c), offsets = load(layer_.offsets + c);
        PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) {
          Math::write(cells + (x + i) * cell + c, v[i] * gains + offsets, splat(-__builtin_inff()));
        }
      }
    }
    for (ptrdiff_t c = 0; c < cell; ++c) {
      const float* channel = from + min(c, layer_.channels - 1) * values.stride[2];
      const float gain = layer_.gains[c], offset = layer_.offsets[c];
      for (ptrdiff_t i = x; i < columns; ++i) {
        cells[i * cell + c] = Math::rounded(channel[i * values.stride[1]] * gain + offset);
      }
    }
  }

  void max_pool(Value* cells) const {
    constexpr ptrdiff_t lanes = 16 / sizeof(Value), wide = kVectorBytes / sizeof(Value);
    const ptrdiff_t cell = layer_.cell, size = layer_.size, jump = layer_.stride * cell;
    const auto each = [&](auto most, ptrdiff_t count) {
      for (ptrdiff_t x = 0, columns = map_.columns; x < columns; ++x) {
        for (ptrdiff_t c = 0; c < cell; c += count) {
          memcpy(&most, taps_[0] + x * jump + c, sizeof most);
          for (ptrdiff_t i = 0; i < size; ++i) {
            for (ptrdiff_t j = 0; j < size; ++j) {
              auto other = most;
              memcpy(&other, taps_[i] + x * jump + j * cell + c, sizeof other);
              most = max(most, other);
            }
          }
          memcpy(cells + x * cell + c, &most, sizeof most);
        }
      }
    };
    if (cell % wide == 0) return each(Vector<Value>{}, wide);
    if (cell % lanes == 0) return each(Vector<Value, 16>{}, lanes);
    each(Value{}, 1);
  }

  // The mean goes down the columns first, at every place along the row, and then across.
  void pool(ptrdiff_t y, Value* __restrict cells) {
    find_taps(y);
    const ptrdiff_t cell = layer_.cell, size = layer_.size, jump = layer_.stride * cell;
    const ptrdiff_t length = (map_.columns - 1) * jump + size * cell;
    if (layer_.kind == kMax) return max_pool(cells);
    float* __restrict sums = scratch_;
    for (ptrdiff_t k = 0; k < length; ++k) sums[k] = taps_[0][k];
    for (ptrdiff_t i = 1; i < size; ++i) {
      for (ptrdiff_t k = 0; k < length; ++k) sums[k] += taps_[i][k];
    }
    const float share = 1.f / (size * size);
    if (cell == 4 && size == 2 && layer_.stride == 2) {  // the pixels; constants let it vectorise
      for (ptrdiff_t x = 0; x < map_.columns; ++x) {
        PBFAST_UNROLL for (int c = 0; c < 4; ++c) {
          cells[4 * x + c] = Math::rounded((sums[8 * x + c] + sums[8 * x + 4 + c]) * share);
        }
      }
      return;
    }
    for (ptrdiff_t x = 0; x < map_.columns; ++x) {
      for (ptrdiff_t c = 0; c < cell; ++c) {
        float sum = 0;
        for (ptrdiff_t i = 0; i < size; ++i) sum += sums[x * jump + i * cell + c];
        cells[x * cell + c] = Math::rounded(sum * share);
      }
    }
  }

  // A group of outputs goes through all rows before the next, so that its weights stay in cache.
  template <int vectors>
  void convolve(ptrdiff_t output, ptrdiff_t first, ptrdiff_t last) {
    constexpr int cells = kRegisters == 32 ? (vectors == 4 ? 6 : 10) : (vectors == 2 ? 4 : 8);
    const ptrdiff_t outputs = layer_.kind == kLogits ? kLanes : layer_.cell;
    for (; output + vectors * kLanes <= outputs; output += vectors * kLanes) {
      for (ptrdiff_t y = first; y < last; ++y) {
        find_taps(y);
        find_cells(y);
        tiles<cells, vectors>(0, output);
        if (layer_.kind == kLogits) write_probabilities(y);
      }
    }
    if constexpr (vectors > 1) convolve<vectors / 2>(output, first, last);
  }

  void find_cells(ptrdiff_t y) {
    cells_ = row(map_, layer_.cell, y);
    added_ = nullptr;
    if (layer_.added < 0) return;
    added_cell_ = strip_.layers[layer_.added].cell;
    added_ = row(strip_.maps[layer_.added], added_cell_, layer_.upsample ? y / 2 : y);
    corner_ = layer_.upsample == kShuffle ? layer_.channels : 0;
    added_ += y % 2 * 2 * corner_;
  }

  template <int cells, int vectors>
  void tiles(ptrdiff_t x, ptrdiff_t output) const {
    for (; x + cells <= map_.columns; x += cells) tile<cells, vectors>(x, output);
    if constexpr (cells > 1) tiles<(cells + 1) / 2, vectors>(x, output);
  }

  template <int cells, int vectors>
  __attribute__((noinline)) void tile(ptrdiff_t x, ptrdiff_t output) const {
    const ptrdiff_t source_cell = strip_.layers[layer_.source].cell;
    const ptrdiff_t size = layer_.size, jump = layer_.stride * source_cell;
    // Where a row's taps follow one another in memory, they are one run of terms.
    const bool joined = layer_.dilation == 1 && layer_.terms * kTermValues == source_cell;
    const ptrdiff_t runs = joined ? 1 : size, run = joined ? size * layer_.terms : layer_.terms;
    const ptrdiff_t block = size * size * layer_.terms * kOutputBlock;
    const int32_t* weights = layer_.kernel + output / kOutputBlock * block + output % kOutputBlock;

    typename Math::Sums sums[cells][vectors] = {};
    for (ptrdiff_t i = 0; i < size; ++i) {
      for (ptrdiff_t j = 0; j < runs; ++j) {
        const Value* terms = taps_[i] + x * jump + j * layer_.dilation * source_cell;
        for (ptrdiff_t t = 0; t < run; ++t, terms += kTermValues, weights += kOutputBlock) {
          Ints w[vectors];
          PBFAST_UNROLL for (int v = 0; v < vectors; ++v) {
            w[v] = load(weights + v * kLanes / kOutputBlock * block + v * kLanes % kOutputBlock);
          }
          PBFAST_UNROLL for (int p = 0; p < cells; ++p) {
            int32_t term;
            memcpy(&term, terms + p * jump, sizeof term);
            PBFAST_UNROLL for (int v = 0; v < vectors; ++v) {
              sums[p][v] = Math::multiply_add(sums[p][v], term + Ints{}, w[v]);
            }
          }
        }
      }
    }

    // Copies, because a store of bytes could change any member.
    const ptrdiff_t cell = layer_.cell, halved = layer_.upsample != 0;
    const ptrdiff_t added_cell = added_cell_, corner = corner_;
    const float *gains = layer_.gains + output, *offsets = layer_.offsets + output;
    const float* added_gains = layer_.added_gains + output;
    const Value* added = added_;
    Value* to = cells_ + x * cell + output;
    const Floats least = splat(layer_.relu ? 0 : -__builtin_inff());
    const auto finish = [&](auto put) __attribute__((always_inline)) {
      PBFAST_UNROLL for (int v = 0; v < vectors; ++v) {
        const Floats gain = load(gains + v * kLanes), offset = load(offsets + v * kLanes);
        PBFAST_UNROLL for (int p = 0; p < cells; ++p) {
          put(p, v * kLanes, Math::as_floats(sums[p][v]) * gain + offset);
        }
      }
    };
    if (vectors == 1 && layer_.kind == kLogits) {
      finish([&](int p, int, Floats values) { memcpy(scratch_ + 4 * (x + p), &values, 16); });
    } else if (added) {
      finish([&](int p, int c, Floats values) {
        const Value* addend = added + ((x + p) >> halved) * added_cell + ((x + p) & 1) * corner;
        values += Math::read(addend + output + c) * load(added_gains + c);
        Math::write(to + p * cell + c, values, least);
      });
    } else {
      finish([&](int p, int c, Floats values) { Math::write(to + p * cell + c, values, least); });
    }
  }

  void write_probabilities(ptrdiff_t y) const {
    float* __restrict values = scratch_;
    for (ptrdiff_t i = 0; i < 4 * map_.columns; i += kLanes)
      store(values + i, logistic(load(values + i)));
    const Array<float, 2>& out = strip_.out;
    const ptrdiff_t pairs = out.shape[1] / 2;
    for (ptrdiff_t half = 0; half < 2 && 2 * y + half < out.shape[0]; ++half) {
      float* __restrict to = out.data + (2 * y + half) * out.stride[0];
      for (ptrdiff_t x = 0; x < pairs; ++x) memcpy(to + 2 * x, values + 4 * x + 2 * half, 8);
      if (out.shape[1] % 2) to[2 * pairs] = values[4 * pairs + 2 * half];
    }
  }

  const Strip& strip_;
  const NetworkLayer& layer_;
  const Map& map_;
  const Value* zeros_;  // a row of 0, then one of 128
  float* scratch_;      // as long as any row
  const Value* taps_[2 * kRingMargin + 1];
  Value* cells_ = nullptr;
  const Value* added_ = nullptr;
  ptrdiff_t added_cell_ = 0, corner_ = 0;
};

}  // namespace
}  // namespace pbfast
