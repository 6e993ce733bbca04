// Several threads take a strip through the network, and meet after each layer.
#include <sched.h>

#include "network_layer.hpp"

namespace pbfast::PBFAST_ISA {
namespace {

// Each layer's rows are cut into a part for each worker. A worker takes its own, whose source is in
// its cache, and then any that is still free, so that none waits for one that has not started.
template <class Value>
void work_on(const Strip& strip, ptrdiff_t worker) {
  Buffer<Value> zeros(2 * strip.longest_row);
  Buffer<float> scratch(strip.longest_row + kLanes);
  zeros.clear();
  scratch.clear();
  memset(zeros + strip.longest_row, 128, strip.longest_row);
  const ptrdiff_t parts = strip.workers;
  for (int32_t index = 0; index < strip.layer_count; ++index) {
    const Map& map = strip.maps[index];
    for (ptrdiff_t i = 0; i < parts; ++i) {
      const ptrdiff_t part = (worker + i) % parts, rows = map.stop - map.start;
      int32_t unclaimed = index;
      if (__atomic_compare_exchange_n(strip.claimed + part, &unclaimed, index + 1, false,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        LayerRows<Value>(strip, index, zeros, scratch)
            .compute(map.start + rows * part / parts, map.start + rows * (part + 1) / parts);
        __atomic_fetch_add(strip.finished, 1, __ATOMIC_RELEASE);
      }
    }
    for (int spins = 0; __atomic_load_n(strip.finished, __ATOMIC_ACQUIRE) < (index + 1) * parts;) {
      if (spins < 10000) {
        ++spins;
      } else {
        sched_yield();
      }
    }
  }
}

}  // namespace

void network_strip(const Strip& strip, ptrdiff_t worker) {
#ifdef __AVX2__
  if (strip.bytes) return work_on<uint8_t>(strip, worker);
#endif
  work_on<float>(strip, worker);
}

}  // namespace pbfast::PBFAST_ISA
