#include "dispatch.hpp"

namespace pbfast {

namespace baseline {
extern const Kernels kernels;
}
namespace avx2 {
extern const Kernels kernels;
}
namespace avx512 {
extern const Kernels kernels;
}
namespace avx512vnni {
NetworkStrip network_strip;
}

std::vector<std::pair<std::string, const Kernels*>> supported_builds() {
  std::vector<std::pair<std::string, const Kernels*>> builds;
#ifdef PBFAST_X86_64
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      if (__builtin_cpu_supports("avx512vnni")) {  // only the network gains from it
        static Kernels with_vnni = avx512::kernels;
        with_vnni.network_strip = avx512vnni::network_strip;
        with_vnni.weight_limit = 127;
        builds.emplace_back("avx512vnni", &with_vnni);
      }
      builds.emplace_back("avx512", &avx512::kernels);
    }
    builds.emplace_back("avx2", &avx2::kernels);
  }
#endif
  builds.emplace_back("baseline", &baseline::kernels);
  return builds;
}

}  // namespace pbfast
