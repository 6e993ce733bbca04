// The vector types, as wide as the instruction set that this file is compiled for.
//
// Everything here has internal linkage, and the kernels use no standard-library templates: the
// linker would keep one copy of each, and might hand an AVX-512 one to the baseline build.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <new>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T, int bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(bytes)));
};
template <class T, int bytes = kVectorBytes>
using Vector = typename VectorOf<T, bytes>::type;
using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Words = Vector<uint32_t>;

constexpr int kLanes = kVectorBytes / 4;
// Loops take a block of several vectors at a time, to hide the latency of each multiply-add.
constexpr int kUnroll = 4, kBlock = kUnroll * kLanes;

#define PBFAST_UNROLL _Pragma("GCC unroll 16")

template <class T>
inline Vector<T> load(const T* from) {
  Vector<T> v;
  memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
inline void store(T* to, Vector<T> v) {
  memcpy(to, &v, sizeof v);
}

// A vector of equal parts, each from the same offset after an address of its own.
template <int parts>
inline Words load_parts(const uint32_t* const* from, ptrdiff_t offset) {
#ifdef __AVX512F__
  if constexpr (parts == 2) {
    const auto half = [=](int i) { return _mm256_loadu_si256((const __m256i*)(from[i] + offset)); };
    return (Words)_mm512_maskz_inserti64x4(0xff, _mm512_castsi256_si512(half(0)), half(1), 1);
  }
#endif
  return load(*from + offset);
}

// Stores at most `count` lanes.
inline void store_some(float* to, Floats v, ptrdiff_t count) {
  if (count >= kLanes) return store(to, v);
  memcpy(to, &v, count * sizeof(float));
}

template <class T>
inline T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
inline T max(T a, T b) {
  return a > b ? a : b;
}

inline Floats splat(float x) { return x - Floats{}; }
inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
inline Floats magnitude_of(Floats v) { return (Floats)((Ints)v & 0x7fffffff); }

// The even (0) or odd (1) lanes: those of a, then those of b.
template <int parity, int... lane>
inline Floats alternate(Floats a, Floats b) {
  constexpr int known = sizeof...(lane);
  if constexpr (known < kLanes) {
    return alternate<parity, lane..., known>(a, b);
  } else {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (2 * lane + parity)...);
#else
    return __builtin_shuffle(a, b, Ints{(2 * lane + parity)...});
#endif
  }
}

inline Floats pair_sums(Floats a, Floats b) { return alternate<0>(a, b) + alternate<1>(a, b); }

inline void transpose(Floats (&v)[kLanes]) {
  PBFAST_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    PBFAST_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = alternate<0>(v[2 * i], v[2 * i + 1]);
      next[kLanes / 2 + i] = alternate<1>(v[2 * i], v[2 * i + 1]);
    }
    PBFAST_UNROLL for (int i = 0; i < kLanes; ++i) v[i] = next[i];
  }
}

// Lane i of the result is the sum of the lanes of v[i]. Fewer vectors get several lanes each, with
// the sums of their equal parts.
template <int count = kLanes>
inline Floats sum_each(const Floats* v) {
  if constexpr (count == 1) {
    return *v;
  } else {
    return pair_sums(sum_each<count / 2>(v), sum_each<count / 2>(v + count / 2));
  }
}

inline ptrdiff_t round_up(ptrdiff_t n, ptrdiff_t multiple) {
  return (n + multiple - 1) / multiple * multiple;
}

// Reflects i into [0, n) about the end pixels, as often as it takes.
inline ptrdiff_t mirror(ptrdiff_t i, ptrdiff_t n) {
  if (i >= 0 && i < n) return i;
  if (n == 1) return 0;
  i = (i < 0 ? -i : i) % (2 * n - 2);
  return i < n ? i : 2 * n - 2 - i;
}

// Copies row[first, first + count), mirrored where that leaves [0, width).
template <class T>
inline void copy_mirrored(const T* row, ptrdiff_t width, ptrdiff_t first, ptrdiff_t count, T* to) {
  const ptrdiff_t begin = min(max<ptrdiff_t>(-first, 0), count);
  const ptrdiff_t end = max(min(width - first, count), begin);
  for (ptrdiff_t i = 0; i < begin; ++i) to[i] = row[mirror(first + i, width)];
  if (end > begin) memcpy(to + begin, row + (first + begin), (end - begin) * sizeof(T));
  for (ptrdiff_t i = end; i < count; ++i) to[i] = row[mirror(first + i, width)];
}

// Uninitialised scratch memory that starts on a cache line.
template <class T>
class Buffer {
 public:
  explicit Buffer(ptrdiff_t size) : bytes_(size * sizeof(T)), memory_(::operator new(bytes_ + 63)) {
    data_ = reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(memory_) + 63) & ~uintptr_t{63});
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { ::operator delete(memory_); }
  operator T*() const { return data_; }
  void clear() { memset(data_, 0, bytes_); }

 private:
  size_t bytes_;
  void* memory_;
  T* data_;
};

}  // namespace
