// Each method checks that its arguments agree, then runs one kernel without the GIL.
#include <pybind11/stl.h>

#include "arguments.hpp"
#include "dispatch.hpp"
#include "network_arguments.hpp"

namespace pbfast {
namespace {

using Input = const py::array&;
using Record = const py::object&;

struct Build {
  const Kernels* kernels;
};

template <class Kernel, class... Arguments>
auto run(Kernel* kernel, const Arguments&... arguments) {
  py::gil_scoped_release released;
  return kernel(arguments...);
}

// `out` must be a band of the image, or of its every `step`-th row and column.
void require_band(ptrdiff_t top, ptrdiff_t rows, ptrdiff_t width, const ptrdiff_t* image_shape,
                  ptrdiff_t step = 1) {
  require(step == 1 || step == 2 || step == 4, "step", "must be 1, 2 or 4");
  require(top >= 0 && top <= (image_shape[0] + step - 1) / step - rows &&
              width == (image_shape[1] + step - 1) / step,
          "out", "is not a band of the image");
}

template <class T>
Array<T, 2> view_centres(Input centres, ptrdiff_t dimensions) {
  const auto c = view<T, 2>(centres, "centres");
  require(c.shape[1] == dimensions, "centres", "differ from the points in dimensions");
  require(c.shape[0] <= 1 << 16, "centres", "are more than a label can number");
  return c;
}

void color_planes(Build build, Input rgb, Input tones, bool lab, Input out) {
  const auto i = view<const uint8_t, 3>(rgb, "rgb", Strides::kAny);
  const auto t = view<const float, 2>(tones, "tones");
  const auto o = view<float, 3>(out, "out");
  require(i.shape[2] == 3, "rgb", "must have 3 channels");
  require(t.shape[0] == 2 && t.shape[1] == 256, "tones", "must be (2, 256)");
  require(o.shape[0] == 4 && o.shape[1] == i.shape[0] && o.shape[2] == i.shape[1], "out",
          "must be (4, H, W)");
  run(build.kernels->color_planes, i, t, lab, o);
}

void correlate(Build build, Input plane, Record bank, Input rows, Input out) {
  const BankArgument b(bank);
  const auto p = view<const float, 2>(plane, "plane");
  const IndexList r(rows, "rows", 0, p.shape[0]);
  const auto o = view<float, 3>(out, "out");
  require(o.shape[0] == b.value.mix.shape[0] && o.shape[1] == r.size() && o.shape[2] == p.shape[1],
          "out", "must be (filters, rows, W)");
  run(build.kernels->correlate, p, b.value, r, o);
}

void correlate_blocks(Build build, Input plane, Record bank, ptrdiff_t top, Input out) {
  const py::array forward = bank.attr("forward"), taps = bank.attr("taps"),
                  inverse = bank.attr("inverse");
  const SpectralBank b{view<const float, 2>(forward, "forward"), view<const float, 3>(taps, "taps"),
                       view<const float, 2>(inverse, "inverse")};
  const auto p = view<const float, 2>(plane, "plane");
  const auto o = view<float, 3>(out, "out");
  const ptrdiff_t n = 2 * b.taps.shape[0];
  require(b.forward.shape[0] == n && b.forward.shape[1] == n && b.inverse.shape[0] <= n &&
              b.inverse.shape[1] == n && b.taps.shape[2] % 2 == 0,
          "bank", "needs two parts for each frequency");
  require(b.taps.shape[1] == 2 * o.shape[0], "out", "must be (filters, rows, W)");
  require_band(top, o.shape[1], o.shape[2], p.shape);
  run(build.kernels->correlate_blocks, p, b, top, o);
}

void label_responses(Build build, Input plane, Record bank, Input centres, ptrdiff_t step,
                     ptrdiff_t top, Input out) {
  const BankArgument b(bank);
  const auto p = view<const float, 2>(plane, "plane");
  const auto o = view<Label, 2>(out, "out");
  require_band(top, o.shape[0], o.shape[1], p.shape, step);
  run(build.kernels->label_responses, p, b.value,
      view_centres<const float>(centres, b.value.mix.shape[0]), step, top, o);
}

void nearest(Build build, Input points, Input centres, Input out) {
  const auto p = view<const float, 2>(points, "points", Strides::kAny);
  const auto o = view<Label, 1>(out, "out");
  require(o.shape[0] == p.shape[0], "out", "must have a label for each point");
  run(build.kernels->nearest, p, view_centres<const float>(centres, p.shape[1]), o);
}

ptrdiff_t seed_centres(Build build, Input points, Input sample, Input draws, Input centres) {
  const auto p = view<const float, 2>(points, "points", Strides::kAny);
  const auto d = view<const float, 2>(draws, "draws");
  const auto c = view_centres<float>(centres, p.shape[1]);
  require(d.shape[0] == c.shape[0], "draws", "must have a row for each centre");
  return run(build.kernels->seed_centres, p, IndexList(sample, "sample", 0, p.shape[0]), d, c);
}

void minibatches(Build build, Input points, Input order, ptrdiff_t batch, float memory,
                 Input centres) {
  const auto p = view<const float, 2>(points, "points", Strides::kAny);
  require(batch > 0 && batch < (1 << 30), "batch", "is out of range");
  run(build.kernels->minibatches, p, IndexList(order, "order", 0, p.shape[0]), batch, memory,
      view_centres<float>(centres, p.shape[1]));
}

void ridges(Build build, Input planes, Record bank, float floor, ptrdiff_t top, Input out) {
  const BankArgument b(bank);
  const auto p = view<const float, 3>(planes, "planes");
  const auto o = view<float, 2>(out, "out");
  require(b.value.mix.shape[0] == 2, "bank", "must have 2 filters");
  require_band(top, o.shape[0], o.shape[1], p.shape + 1);
  run(build.kernels->ridges, p, b.value, floor, top, o);
}

void hysteresis(Build build, Input ridges, float high, float low, int levels, Input out) {
  const auto r = view<const float, 2>(ridges, "ridges");
  const auto o = view<float, 2>(out, "out");
  require(o.shape[0] == r.shape[0] && o.shape[1] == r.shape[1], "out",
          "must have the shape of ridges");
  require(low > 0 && low <= high, "low", "must be above 0 and at most high");
  require(levels > 0 && levels < 256, "levels", "must be from 1 to 255");
  run(build.kernels->hysteresis, r, high, low, levels, o);
}

// Every value of a uint16 is a valid label, so the dtype is the check of their range.
void half_disc_gradient(Build build, Input labels, Record discs, ptrdiff_t top, Input out) {
  const DiscsArgument d(discs);
  const auto l = view<const Label, 2>(labels, "labels");
  const auto o = view<float, 4>(out, "out");
  require(o.shape[0] == d.value.radii && o.shape[1] == d.value.orientations, "out",
          "must be (radii, orientations, rows, W)");
  require_band(top, o.shape[2], o.shape[3], l.shape);
  run(build.kernels->half_disc_gradient, l, d.value, top, o);
}

void half_disc_grid(Build build, Input labels, Record discs, ptrdiff_t top, Input out) {
  const DiscsArgument d(discs);
  const auto l = view<const Label, 3>(labels, "labels");
  const auto o = view<float, 4>(out, "out");
  require(l.shape[0] == kMaps, "labels", "must be (3, H, W)");
  require(o.shape[0] == kMaps && o.shape[1] == d.value.radii * d.value.orientations, "out",
          "must be (3, radii * orientations, rows, W / 2)");
  require_band(top, o.shape[2], o.shape[3], l.shape + 1, 2);
  run(build.kernels->half_disc_grid, l, d.value, top, o);
}

void half_disc_product(Build build, Input labels, Record discs, ptrdiff_t top, Input out) {
  const DiscsArgument d(discs);
  const auto l = view<const Label, 3>(labels, "labels");
  const auto o = view<float, 2>(out, "out");
  require(l.shape[0] == kMaps, "labels", "must be (3, H, W)");
  require_band(top, o.shape[0], o.shape[1], l.shape + 1);
  run(build.kernels->half_disc_product, l, d.value, top, o);
}

void peaks(Build build, Input values, float floor, float slack, ptrdiff_t top, Input out) {
  const auto v = view<const float, 2>(values, "values");
  const auto o = view<float, 2>(out, "out");
  require_band(top, o.shape[0], o.shape[1], v.shape);
  run(build.kernels->peaks, v, floor, slack, top, o);
}

void long_lines(Build build, Input thin, ptrdiff_t reach, ptrdiff_t top, Input out) {
  const auto t = view<const float, 2>(thin, "thin");
  const auto o = view<float, 2>(out, "out");
  require(reach >= 0 && reach <= 16, "reach", "must be from 0 to 16");
  require_band(top, o.shape[0], o.shape[1], t.shape);
  run(build.kernels->long_lines, t, reach, top, o);
}

}  // namespace
}  // namespace pbfast

PYBIND11_MODULE(_kernels, module) {
  using namespace pbfast;
  py::class_<Build>(module, "Build")
      .def("color_planes", color_planes)
      .def("correlate", correlate)
      .def("correlate_blocks", correlate_blocks)
      .def("label_responses", label_responses)
      .def("nearest", nearest)
      .def("seed_centres", seed_centres)
      .def("minibatches", minibatches)
      .def("ridges", ridges)
      .def("hysteresis", hysteresis)
      .def("half_disc_gradient", half_disc_gradient)
      .def("half_disc_grid", half_disc_grid)
      .def("half_disc_product", half_disc_product)
      .def("peaks", peaks)
      .def("long_lines", long_lines)
      .def_property_readonly("weight_limit",
                             [](Build build) { return build.kernels->weight_limit; })
      .def("network", [](Build build, const std::vector<py::object>& layers) {
        return std::make_shared<CompiledNetwork>(build.kernels, layers);
      });
  py::class_<CompiledNetwork, std::shared_ptr<CompiledNetwork>>(module, "CompiledNetwork")
      .def("strip",
           [](std::shared_ptr<CompiledNetwork> network, Input spans, std::vector<py::array> inputs,
              std::vector<py::array> rings, Input out, ptrdiff_t workers) {
             return std::make_unique<StripOfWork>(network, spans, inputs, rings, out, workers);
           });
  py::class_<StripOfWork>(module, "StripOfWork").def("work", &StripOfWork::work);
  module.def("builds", [] {
    py::dict builds;
    for (const auto& [name, kernels] : supported_builds()) builds[py::str(name)] = Build{kernels};
    return builds;
  });
}
