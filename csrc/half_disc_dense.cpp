// Half-disc gradients at every pixel: one label at a time, a pixel to a lane.
//
// A word packs kDepth pixels of a column, so a vector covers a nearly square block, and a block
// skips the labels that its discs do not reach.
#include "half_disc.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

constexpr ptrdiff_t kTileWidth = 64, kTileHeight = 32;

template <class Count>
class DenseTile {
  static constexpr int kBits = HalfDiscs<Count>::kBits, kDepth = HalfDiscs<Count>::kDepth;
  static constexpr int kDiscs = HalfDiscs<Count>::kDiscs;
  static constexpr int kAcross = kTileWidth / kLanes, kBlocks = kAcross * kTileHeight / kDepth;

 public:
  explicit DenseTile(const DiscOutlines& discs)
      : discs_(discs),
        block_size_(discs.radii * discs.orientations * kDepth),
        window_(kTileHeight + 2 * discs.reach, kTileWidth + 2 * discs.reach),
        half_discs_(discs, window_.pitch, 1),
        bits_(window_.pitch * (kTileHeight + 2 * discs.reach)),
        prefix_(window_.pitch * (kTileHeight + 2 * discs.reach + 1)),
        present_(kBlocks * discs.radii),
        results_(kBlocks * block_size_) {
    prefix_.clear();
  }

  // Fills `out`, which is (radii, orientations, rows, columns), for the tile at (top, left).
  void compute(const Array<const Label, 2>& labels, ptrdiff_t top, ptrdiff_t left,
               const Array<float, 4>& out) {
    const ptrdiff_t reach = discs_.reach, rows = round_up(out.shape[2], kDepth);
    window_.read(labels, top - reach, left - reach, rows + 2 * reach);
    memset(results_, 0, rows / kDepth * kAcross * block_size_ * sizeof(Floats));
    // Labels are taken 32 at a time, a bit each. A tile of one label has no gradient.
    for (uint32_t first = window_.low; first <= window_.high && window_.low < window_.high;
         first += 32) {
      if (!mark_labels(first)) continue;
      uint32_t reached[kBlocks] = {}, remaining = 0;
      for (int b = 0; b < rows / kDepth * kAcross; ++b) {
        if (b % kAcross * kLanes < out.shape[3]) remaining |= reached[b] = find_labels(b);
      }
      for (; remaining; remaining &= remaining - 1) add_label(remaining & -remaining, reached);
    }
    write(out);
  }

 private:
  ptrdiff_t corner(int block) const {
    return block / kAcross * kDepth * window_.pitch + block % kAcross * kLanes;
  }

  bool mark_labels(uint32_t first) {
    Words all = {};
    for (ptrdiff_t i = 0, size = window_.size; i < size; i += kLanes) {
      const Words bits = window_.bits(i, first);
      store(bits_ + i, bits);
      all |= bits;
    }
    return union_of(all);
  }

  // Notes the labels within each radius of a block, and returns those within any.
  uint32_t find_labels(int block) {
    uint32_t all = 0;
    for (ptrdiff_t r = 0; r < discs_.radii; ++r) {
      const ptrdiff_t radius = discs_.sizes[r], pitch = window_.pitch;
      const uint32_t* row = bits_ + corner(block) + (discs_.reach - radius) * (pitch + 1);
      Words bits = {};
      for (ptrdiff_t y = 0; y < kDepth + 2 * radius; ++y, row += pitch) {
        for (ptrdiff_t x = 0; x < 2 * radius; x += kLanes) bits |= load(row + x);
        bits |= load(row + 2 * radius);
      }
      all |= present_[block * discs_.radii + r] = union_of(bits);
    }
    return all;
  }

  // Word (y, x) gets the label's counts above rows y - kDepth + 1 to y, the last in its top bits.
  void sum_columns(uint32_t bit) {
    constexpr uint32_t kTop = ~0u << (32 - kBits), kOne = 1u << (32 - kBits);
    const ptrdiff_t pitch = window_.pitch, size = window_.size;
    const uint32_t* bits = bits_;
    uint32_t* below = prefix_ + pitch;
    for (ptrdiff_t x = 0; x < pitch; x += kLanes) {
      Words counts = {};
      for (ptrdiff_t i = x; i < size; i += pitch) {
        if constexpr (kDepth > 1) counts = (counts & kTop) | counts >> kBits;
        counts += (Words)((load(bits + i) & bit) != 0) & kOne;
        store(below + i, counts);
      }
    }
  }

  void add_label(uint32_t bit, const uint32_t* reached) {
    int blocks[kBlocks], count = 0;
    for (int b = 0; b < kBlocks; ++b) blocks[count] = b, count += (reached[b] & bit) != 0;
    sum_columns(bit);
    const uint32_t* origin = prefix_ + (discs_.reach + kDepth - 1) * window_.pitch + discs_.reach;
    for (int first = 0; first < count; first += kDiscs) {
      const uint32_t* centres[kDiscs];
      for (int d = 0; d < kDiscs; ++d)
        centres[d] = origin + corner(blocks[min(first + d, count - 1)]);
      half_discs_.count(centres);
      for (int d = 0; d < min(kDiscs, count - first); ++d) {
        const int block = blocks[first + d];
        for (ptrdiff_t r = 0; r < discs_.radii; ++r) {
          if (!(present_[block * discs_.radii + r] & bit)) continue;
          Floats* sums = results_ + block * block_size_ + r * discs_.orientations * kDepth;
          half_discs_.compare(d, r, [=](ptrdiff_t k, const Floats* roots) {
            PBFAST_UNROLL for (int j = 0; j < kDepth; ++j) sums[k * kDepth + j] +=
                roots[j] * roots[j];
          });
        }
      }
    }
  }

  void write(const Array<float, 4>& out) const {
    const ptrdiff_t orientations = discs_.orientations;
    for (ptrdiff_t r = 0; r < discs_.radii; ++r) {
      for (ptrdiff_t k = 0; k < orientations; ++k) {
        const ptrdiff_t wedge = r * orientations + (k + orientations / 2) % orientations;
        for (ptrdiff_t y = 0; y < out.shape[2]; ++y) {
          const Floats* from =
              results_ + y / kDepth * kAcross * block_size_ + wedge * kDepth + y % kDepth;
          float* to = out.data + r * out.stride[0] + k * out.stride[1] + y * out.stride[2];
          for (ptrdiff_t x = 0; x < out.shape[3]; x += kLanes, from += block_size_) {
            store_some(to + x, min(*from, splat(1)), out.shape[3] - x);
          }
        }
      }
    }
  }

  const DiscOutlines& discs_;
  const ptrdiff_t block_size_;
  LabelWindow window_;
  HalfDiscs<Count> half_discs_;
  Buffer<uint32_t> bits_, prefix_, present_;
  Buffer<Floats> results_;  // (blocks, radii, orientations, kDepth)
};

}  // namespace

void half_disc_gradient(Array<const Label, 2> labels, const DiscOutlines& discs, ptrdiff_t top,
                        Array<float, 4> out) {
  with_count_type(discs, [&](auto count) {
    DenseTile<decltype(count)> tile(discs);
    for (ptrdiff_t y = 0; y < out.shape[2]; y += kTileHeight) {
      for (ptrdiff_t x = 0; x < out.shape[3]; x += kTileWidth) {
        Array<float, 4> part = out;
        part.data += y * out.stride[2] + x;
        part.shape[2] = min(kTileHeight, out.shape[2] - y);
        part.shape[3] = min(kTileWidth, out.shape[3] - x);
        tile.compute(labels, top + y, x, part);
      }
    }
  });
}

}  // namespace pbfast::PBFAST_ISA
