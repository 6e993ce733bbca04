// A packed network and one strip of its work, with every check that keeps the kernel in bounds.
#pragma once

#include <memory>

#include "arguments.hpp"

namespace pbfast {

// Holds its own aligned copy of the numbers.
class CompiledNetwork {
 public:
  CompiledNetwork(const Kernels* kernels, const std::vector<py::object>& records)
      : kernels(kernels) {
    require(!records.empty(), "layers", "is empty");
    bytes = py::isinstance<py::array_t<int32_t>>(records.back().attr("kernel"));
    require(!bytes || kernels->weight_limit, "kernel", "must be floats on this CPU");
    for (const py::object& record : records) layers.push_back(checked(record));
  }

  const Kernels* kernels;
  bool bytes;
  std::vector<NetworkLayer> layers;

 private:
  NetworkLayer checked(const py::object& record) {
    const auto number = [&](const char* name, ptrdiff_t low, ptrdiff_t high) {
      const py::int_ value = record.attr(name);
      require(value >= py::int_(low) && value <= py::int_(high), name, "is out of range");
      return value.cast<ptrdiff_t>();
    };
    const ptrdiff_t earlier = ptrdiff_t(layers.size()) - 1;
    NetworkLayer layer{};
    layer.kind = number("kind", kInput, kLogits);
    layer.cell = number("cell", 4, 1 << 16);
    layer.channels = number("channels", 1, layer.cell);
    layer.step = number("step", 1, 1 << 10);
    layer.zero = number("zero", 0, bytes ? 128 : 0);
    layer.gains = copy<float>(record, "gains", layer.cell);
    layer.offsets = copy<float>(record, "offsets", layer.cell);
    layer.added_gains = copy<float>(record, "added_gains", layer.cell);
    if (layer.kind == kInput) return layer;

    layer.source = number("source", 0, earlier);
    layer.size = number("size", 1, 2 * kRingMargin + 1);
    layer.stride = number("stride", 1, 2);
    layer.dilation =
        number("dilation", 1, 2 * kRingMargin / std::max<ptrdiff_t>(layer.size - 1, 1));
    const NetworkLayer& source = layers[layer.source];
    require(source.kind != kLogits && layer.step == source.step * layer.stride, "step",
            "must be the source's times the stride");
    if (layer.kind == kMax || layer.kind == kMean) {
      require(layer.cell == source.cell && layer.dilation == 1, "cell", "must be the source's");
      return layer;
    }

    require(layer.cell % kOutputBlock == 0, "cell", "must be whole blocks");
    require(layer.kind != kLogits || layer.step == 2, "step", "must be 2 for the logits");
    layer.terms = bytes ? (source.channels + 3) / 4 : source.channels;
    require(source.cell % 4 == 0, "cell", "must be whole terms");
    const ptrdiff_t count = layer.cell * layer.size * layer.size * layer.terms;
    layer.kernel = bytes ? copy<int32_t>(record, "kernel", count)
                         : reinterpret_cast<const int32_t*>(copy<float>(record, "kernel", count));
    layer.relu = number("relu", 0, 1);
    layer.added = number("added", -1, earlier);
    layer.upsample = number("upsample", 0, kShuffle);
    if (layer.added >= 0) {
      const NetworkLayer& added = layers[layer.added];
      const ptrdiff_t last_corner = layer.upsample == kShuffle ? 3 * layer.channels : 0;
      // A vector may overhang into the ring's margin; what it reads there has a gain of 0.
      require(added.kind != kLogits && added.step == layer.step * (layer.upsample ? 2 : 1) &&
                  last_corner + layer.cell <= added.cell * (1 + kRingMargin),
              "added", "does not fit the layer");
    }
    return layer;
  }

  template <class T>
  const T* copy(const py::object& record, const char* name, ptrdiff_t count) {
    const py::object given = record.attr(name);
    require(py::isinstance<py::array_t<T, py::array::c_style>>(given), name,
            "must be a contiguous array of the network's dtype");
    const py::array array = given;
    require(array.size() == count, name, "has the wrong size");
    size_t room = array.nbytes() + 128;  // to align it, and for a vector that overhangs
    void* place = memory_.emplace_back(new char[room]()).get();
    std::align(64, array.nbytes(), place, room);
    return static_cast<const T*>(memcpy(place, array.data(), array.nbytes()));
  }

  std::vector<std::unique_ptr<char[]>> memory_;
};

// Any number of threads may call `work`; each returns when the strip is done.
class StripOfWork {
 public:
  StripOfWork(std::shared_ptr<const CompiledNetwork> network, const py::array& spans,
              std::vector<py::array> inputs, std::vector<py::array> rings, py::array out,
              ptrdiff_t workers)
      : network_(network), inputs_(inputs), rings_(rings), out_(out) {
    const ptrdiff_t count = network->layers.size();
    const IndexList rows(spans, "spans", 0, 1 << 30);
    require(rows.size() == 2 * count && ptrdiff_t(rings.size()) == count, "spans and rings",
            "must have an entry for each layer");
    require(workers > 0 && workers <= 1 << 12, "workers", "is out of range");
    const auto result = view<float, 2>(out, "out");
    ptrdiff_t longest_row = 0;
    for (ptrdiff_t i = 0; i < count; ++i) {
      const NetworkLayer& layer = network->layers[i];
      Map map{};
      map.rows = (result.shape[0] + layer.step - 1) / layer.step;
      map.columns = (result.shape[1] + layer.step - 1) / layer.step;
      map.start = rows.data()[2 * i], map.stop = rows.data()[2 * i + 1];
      require(map.start <= map.stop && map.stop <= map.rows, "spans", "must lie within the maps");
      const ptrdiff_t width = map.columns + 2 * kRingMargin;
      const auto place = [&](auto ring) {
        require(rings[i].flags() & py::array::c_style && ring.shape[1] == width &&
                    ring.shape[2] == layer.cell,
                "a ring", "must be contiguous (rows, columns with margins, cell)");
        map.ring = ring.data, map.ring_rows = ring.shape[0];
      };
      network->bytes ? place(view<uint8_t, 3>(rings[i], "a ring"))
                     : place(view<float, 3>(rings[i], "a ring"));
      if (layer.kind == kInput && map.stop > map.start) {
        require(i < ptrdiff_t(inputs.size()), "inputs", "are too few");
        take_input(inputs[i], layer, map);
      }
      longest_row = std::max(longest_row, width * layer.cell);
      maps_.push_back(map);
    }
    claimed_.resize(workers);
    strip_ = {
        network->layers.data(), maps_.data(), count, network->bytes, longest_row, result, workers,
        claimed_.data(),        &finished_};
  }
  StripOfWork(const StripOfWork&) = delete;

  void work(ptrdiff_t worker) {
    require(worker >= 0 && worker < strip_.workers, "worker", "is out of range");
    py::gil_scoped_release released;
    network_->kernels->network_strip(strip_, worker);
  }

 private:
  static void take_input(const py::array& input, const NetworkLayer& layer, Map& map) {
    const ptrdiff_t* shape;
    if (py::isinstance<py::array_t<uint8_t>>(input)) {
      map.pixels = view<const uint8_t, 3>(input, "pixels");
      shape = map.pixels.shape;
      require(shape[2] == 3 && (shape[1] == 1 || map.pixels.stride[1] == 3) && layer.cell == 4,
              "pixels", "must be RGB with contiguous rows");
    } else {
      map.values = view<const float, 3>(input, "an input", Strides::kAny);
      shape = map.values.shape;
      require(shape[2] == layer.channels, "an input", "has the wrong number of channels");
    }
    require(shape[0] == map.stop - map.start && shape[1] == map.columns, "an input",
            "must hold the rows of its span");
  }

  std::shared_ptr<const CompiledNetwork> network_;
  std::vector<py::array> inputs_, rings_;  // kept alive
  py::array out_;
  std::vector<Map> maps_;
  std::vector<int32_t> claimed_;
  alignas(64) int32_t finished_ = 0;
  alignas(64) Strip strip_;
};

}  // namespace pbfast
