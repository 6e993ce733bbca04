// Half-disc gradients at chosen pixels, a label to a lane.
//
// The classic formula multiplies by thin baselines, so it needs about a pixel in six, and the
// learned step needs a coarse grid. A tile gives lanes only to the labels that it holds. They go in
// groups from one map, and a pass over the tile counts a group in each place of the packed words.
#include "half_disc.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

constexpr ptrdiff_t kTileWidth = 32, kTileHeight = 32, kStripe = 4;
constexpr ptrdiff_t kLabels = 1 << 16;
// With wider entries, the part of the table under a disc would outgrow the first cache.
constexpr int kEntryBytes = kVectorBytes < 32 ? kVectorBytes : 32;
constexpr int kGroup = kEntryBytes / 4, kSharing = kVectorBytes / kEntryBytes;

struct Pixel {
  int32_t y, x;
};

template <class Count>
class SparseTile {
  using Entry = Vector<Count, kEntryBytes>;
  using Discs = HalfDiscs<Count, kSharing>;
  static constexpr int kDepth = Discs::kDepth, kDiscs = Discs::kDiscs;
  // A label's code is how far it lies past the first of a group. Lanes without a label get kNone.
  static constexpr uint32_t kNone = Count(-1), kFar = kNone - 1;

  struct Pass {
    int depth, maps[kDepth];
    uint32_t firsts[kDepth];
    Entry codes;
  };

 public:
  // With `sum_radii`, a pixel has a value for each orientation, otherwise for each radius too.
  SparseTile(const Array<const Label, 3>& labels, const DiscOutlines& discs, bool sum_radii)
      : labels_(labels),
        discs_(discs),
        radius_stride_(sum_radii ? 0 : discs.orientations),
        values_(round_up(discs.orientations + (discs.radii - 1) * radius_stride_, kGroup)),
        windows_{{kTileHeight + 2 * discs.reach, kTileWidth + 2 * discs.reach},
                 {kTileHeight + 2 * discs.reach, kTileWidth + 2 * discs.reach},
                 {kTileHeight + 2 * discs.reach, kTileWidth + 2 * discs.reach}},
        // An odd pitch spreads the rows over the cache's sets.
        pitch_((kTileWidth + 2 * discs.reach) | 1),
        half_discs_(discs, pitch_ * kGroup, kGroup),
        distinct_(kMaps * kLabels),
        codes_(windows_[0].pitch),
        prefix_(pitch_ * (kTileHeight + 2 * discs.reach + 1)),
        terms_(kDepth * values_),
        results_(kTileWidth * kTileHeight * kMaps * values_) {
    memset(prefix_, 0, pitch_ * sizeof(Entry));
    terms_.clear();
  }

  // Computes `count` (at least 1) pixels of the tile at (top, left), which lie within `rows`.
  void compute(ptrdiff_t top, ptrdiff_t left, ptrdiff_t rows, const Pixel* pixels,
               ptrdiff_t count) {
    const ptrdiff_t reach = discs_.reach;
    for (int m = 0; m < kMaps; ++m) {
      windows_[m].read({labels_.data + m * labels_.stride[0],
                        {labels_.shape[1], labels_.shape[2]},
                        {labels_.stride[1], 1}},
                       top - reach, left - reach, rows + 2 * reach);
      list_labels(m);
    }
    memset(results_, 0, round_up(count, kDiscs) * kMaps * values_ * sizeof(float));
    for (Pass pass; next(pass);) {
      ptrdiff_t summed = 0;
      for (ptrdiff_t i = 0; i < count; i += kDiscs) {
        const uint32_t* centres[kDiscs];
        for (int d = 0; d < kDiscs; ++d) {
          const Pixel pixel = pixels[min(i + d, count - 1)];
          while (summed <= pixel.y + 2 * reach) sum_row(pass, summed++);
          centres[d] = reinterpret_cast<const uint32_t*>(prefix_ + (pixel.y + reach) * pitch_ +
                                                         pixel.x + reach);
        }
        half_discs_.count(centres);
        for (int v = 0; v < Discs::kVectors; ++v)
          add_terms(pass, v, results_ + (i + v * kSharing) * kMaps * values_);
      }
    }
  }

  // A pixel's values, kSharing floats apart, with the orientations in the order of the wedges.
  const float* result(ptrdiff_t pixel, int map) const {
    return results_ + (pixel / kSharing * kMaps + map) * kSharing * values_ + pixel % kSharing;
  }

 private:
  // A map of one label has no gradient.
  void list_labels(int m) {
    const LabelWindow& window = windows_[m];
    waiting_[m] = ends_[m] = distinct_ + m * kLabels;
    for (uint32_t first = window.low; first <= window.high && window.low < window.high;
         first += 32) {
      Words all = {};
      for (ptrdiff_t i = 0; i < window.size; i += kLanes) all |= window.bits(i, first);
      for (uint32_t bits = union_of(all); bits; bits &= bits - 1)
        *ends_[m]++ = first + __builtin_ctz(bits);
    }
  }

  // Takes the next groups of labels, if any are left.
  bool next(Pass& pass) {
    pass = {0, {}, {}, ~Entry{}};
    for (int m = 0; m < kMaps; ++m) {
      for (Label*& label = waiting_[m]; label != ends_[m] && pass.depth < kDepth; ++pass.depth) {
        const uint32_t first = pass.firsts[pass.depth] = *label;
        pass.maps[pass.depth] = m;
        for (int i = 0; i < kGroup && label != ends_[m] && *label - first < kFar; ++i)
          pass.codes[i * kDepth + pass.depth] = *label++ - first;
      }
    }
    return pass.depth;
  }

  void sum_row(const Pass& pass, ptrdiff_t y) {
    const ptrdiff_t pitch = pitch_, columns = kTileWidth + 2 * discs_.reach;
    const ptrdiff_t start = y * windows_[0].pitch;
    uint32_t* codes = codes_;
    for (ptrdiff_t x = 0; x < columns; x += kLanes) {
      Words packed = {};
      PBFAST_UNROLL for (int j = 0; j < kDepth; ++j) {
        const Words code = windows_[pass.maps[j]].at(start + x) - pass.firsts[j];
        packed |= min(code, Words{} + kFar) << j * Discs::kBits;
      }
      store(codes + x, packed);
    }
    const Entry wanted = pass.codes;
    Entry* row = prefix_ + y * pitch;
    PBFAST_UNROLL for (ptrdiff_t x = 0; x < columns; ++x) {
      const auto here = (Entry)(codes[x] + Vector<uint32_t, kEntryBytes>{});
      row[x + pitch] = here == wanted ? row[x] + 1 : row[x];
    }
  }

  // Adds the terms of one vector of the discs just counted to their results.
  template <int depth = kDepth>
  void add_terms(const Pass& pass, int vector, float* results) {
    if constexpr (depth > 1) {
      if (pass.depth < depth) return add_terms<depth - 1>(pass, vector, results);
    }
    for (ptrdiff_t r = 0; r < discs_.radii; ++r) {
      Floats* terms = terms_ + r * radius_stride_ * kDepth;
      const bool adds = r && !radius_stride_;
      half_discs_.template compare<depth>(vector, r, [=](ptrdiff_t k, const Floats* roots) {
        PBFAST_UNROLL for (int j = 0; j < depth; ++j) terms[k * kDepth + j] =
            (adds ? terms[k * kDepth + j] : Floats{}) + roots[j] * roots[j];
      });
    }
    for (ptrdiff_t first = 0; first < values_; first += kGroup) {
      Floats sums[kGroup] = {};
      PBFAST_UNROLL for (int j = 0; j < depth; ++j) {
        PBFAST_UNROLL for (int v = 0; v < kGroup; ++v) sums[v] += terms_[(first + v) * kDepth + j];
        if (j + 1 < depth && pass.maps[j + 1] == pass.maps[j]) continue;
        float* to = results + (pass.maps[j] * values_ + first) * kSharing;
        store(to, load(to) + sum_each<kGroup>(sums));
        PBFAST_UNROLL for (int v = 0; v < kGroup; ++v) sums[v] = Floats{};
      }
    }
  }

  const Array<const Label, 3>& labels_;
  const DiscOutlines& discs_;
  const ptrdiff_t radius_stride_, values_;
  LabelWindow windows_[kMaps];
  const ptrdiff_t pitch_;
  Discs half_discs_;
  Buffer<Label> distinct_;                // for each map, the labels in the window
  Label *waiting_[kMaps], *ends_[kMaps];  // those that no pass has taken
  Buffer<uint32_t> codes_;
  Buffer<Entry> prefix_;
  Buffer<Floats> terms_;   // (values, kDepth)
  Buffer<float> results_;  // (pixels / kSharing, maps, values, kSharing)
};

// Calls `finish(tile, y, x, pixels, count)` for each tile of `height` rows from `top`, with the
// pixels for which `wanted(y, x)` holds.
template <class Wanted, class Finish>
void each_tile(const Array<const Label, 3>& labels, const DiscOutlines& discs, bool sum_radii,
               ptrdiff_t top, ptrdiff_t height, Wanted wanted, Finish finish) {
  with_count_type(discs, [&](auto count_type) {
    SparseTile<decltype(count_type)> tile(labels, discs, sum_radii);
    Buffer<Pixel> pixels(kTileWidth * kTileHeight);
    for (ptrdiff_t y = 0; y < height; y += kTileHeight) {
      for (ptrdiff_t x = 0; x < labels.shape[2]; x += kTileWidth) {
        const int32_t rows = min(kTileHeight, height - y),
                      columns = min(kTileWidth, labels.shape[2] - x);
        // Pixels go column by column along stripes, so that neighbours share lines of the cache.
        ptrdiff_t count = 0;
        for (int32_t stripe = 0; stripe < rows; stripe += kStripe) {
          uint32_t marks[kTileWidth] = {};
          for (int32_t i = 0; i < min<int32_t>(kStripe, rows - stripe); ++i) {
            for (int32_t dx = 0; dx < columns; ++dx)
              marks[dx] |= uint32_t(wanted(y + stripe + i, x + dx)) << i;
          }
          for (int32_t first = 0; first < columns; first += 64 / kStripe) {
            uint64_t bits = 0;
            for (int i = 0; i < 64 / kStripe; ++i)
              bits |= uint64_t(marks[first + i]) << i * kStripe;
            for (; bits; bits &= bits - 1) {
              const uint32_t place = __builtin_ctzll(bits);
              pixels[count++] = {stripe + int32_t(place % kStripe),
                                 first + int32_t(place / kStripe)};
            }
          }
        }
        if (!count) continue;
        tile.compute(top + y, x, rows, pixels, count);
        finish(tile, y, x, pixels, count);
      }
    }
  });
}

}  // namespace

void half_disc_grid(Array<const Label, 3> labels, const DiscOutlines& discs, ptrdiff_t top,
                    Array<float, 4> out) {
  const ptrdiff_t orientations = discs.orientations;
  Buffer<ptrdiff_t> places(kTileWidth * kTileHeight);
  Buffer<const float*> results(kTileWidth * kTileHeight);
  each_tile(
      labels, discs, false, 2 * top, 2 * out.shape[2] - 1,
      [](ptrdiff_t y, ptrdiff_t x) { return (y | x) % 2 == 0; },
      [&](const auto& tile, ptrdiff_t y, ptrdiff_t x, const Pixel* pixels, ptrdiff_t count) {
        for (int m = 0; m < kMaps; ++m) {
          for (ptrdiff_t i = 0; i < count; ++i) {
            places[i] = (y + pixels[i].y) / 2 * out.stride[2] + (x + pixels[i].x) / 2;
            results[i] = tile.result(i, m);
          }
          for (ptrdiff_t v = 0; v < out.shape[1]; ++v) {
            const ptrdiff_t k = v % orientations,
                            wedge = v - k + (k + orientations / 2) % orientations;
            float* plane = out.data + m * out.stride[0] + v * out.stride[1];
            for (ptrdiff_t i = 0; i < count; ++i) plane[places[i]] = results[i][wedge * kSharing];
          }
        }
      });
}

void half_disc_product(Array<const Label, 3> labels, const DiscOutlines& discs, ptrdiff_t top,
                       Array<float, 2> out) {
  each_tile(
      labels, discs, true, top, out.shape[0],
      [=](ptrdiff_t y, ptrdiff_t x) { return out.data[y * out.stride[0] + x] != 0; },
      [&](const auto& tile, ptrdiff_t y, ptrdiff_t x, const Pixel* pixels, ptrdiff_t count) {
        for (ptrdiff_t i = 0; i < count; ++i) {
          float sum = 0;
          for (int m = 0; m < kMaps; ++m) {
            const float* values = tile.result(i, m);
            float strongest = 0;
            for (ptrdiff_t k = 0; k < discs.orientations; ++k)
              strongest = max(strongest, values[k * kSharing]);
            sum += strongest;
          }
          out.data[(y + pixels[i].y) * out.stride[0] + x + pixels[i].x] *=
              min(sum / (kMaps * discs.radii), 1.f);
        }
      });
}

}  // namespace pbfast::PBFAST_ISA
