// Views, and operators that only move elements to known places.
#include "graph/call.h"
#include "ops/copy/copy.h"
#include "ops/resample/resample.h"
#include "ops/shape/shape.h"

namespace rekindle::graph {
namespace {

View narrowed(const View& view, int dim, int64_t start, int64_t size) {
  View part = view.shifted(start * view.strides[dim]);
  part.sizes[dim] = size;
  return part;
}

// By Python's rules.
struct Slice {
  Slice(Call& call, const View& tensor) : dim(call.dim(tensor)), step(call.integer("step")) {
    const int64_t length = tensor.sizes[dim];
    const auto place = [&](int64_t index) {
      return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
    };
    start = place(call.integer("start"));
    const int64_t end = place(call.integer("end"));
    require(step > 0 && end > start, "the slice is empty, or its step is not positive");
    step = std::min(step, end - start);
    size = (end - start - 1) / step + 1;
  }

  View of(const View& tensor) const {
    View part = narrowed(tensor, dim, start, size);
    if (size > 1) part.strides[dim] *= step;
    return part;
  }

  int dim;
  int64_t step, start, size;
};

Tensors reshape(Call& call) { return {call.builder.reshaped(call.input(0), call.result().sizes)}; }

Tensors expand(Call& call) {
  return {call.builder.view(call.input(0), call.input(0).expanded(call.result().sizes))};
}

Tensors permute(Call& call) {
  const Tensor& input = call.input(0);
  const Dims order = call.integers("dims");
  require(order.size() == input.rank() && call.dims(input) + 1 == 1U << input.rank(), order,
          " is no order of the dimensions of ", input.sizes);
  View view = input;
  for (int d = 0; d < input.rank(); ++d) {
    const auto from = static_cast<int>((order[d] + input.rank()) % input.rank());
    view.sizes[d] = input.sizes[from];
    view.strides[d] = input.strides[from];
  }
  return {call.builder.view(input, view)};
}

Tensors slice(Call& call) {
  const Tensor& input = call.input(0);
  return {call.builder.view(input, Slice(call, input).of(input))};
}

Tensors select(Call& call) {
  const Tensor& input = call.input(0);
  const int dim = call.dim(input);
  const int64_t index = call.integer("index"), size = input.sizes[dim];
  require(index >= -size && index < size, "the index ", index, " is outside a dimension of size ", size);
  return {call.builder.view(input, input.selected(dim, index < 0 ? index + size : index))};
}

Tensors unfold(Call& call) {
  const Tensor& input = call.input(0);
  const int dim = call.dim(input);
  const int64_t size = call.integer("size"), step = call.integer("step"), length = input.sizes[dim];
  require(size > 0 && size <= length && step > 0, "a size of ", length, " has no windows of ", size,
          " every ", step);
  View windows = input;
  windows.sizes.push_back(size);
  windows.strides.push_back(input.strides[dim]);
  windows.sizes[dim] = (length - size) / step + 1;
  if (windows.sizes[dim] > 1) windows.strides[dim] *= step;
  return {call.builder.view(input, windows)};
}

// The same bytes as another dtype.
Tensors reinterpret(Call& call) {
  const Tensor input = call.builder.contiguous(call.input(0));
  const TensorType& type = call.result();
  require(type.bytes() == input.type().bytes(), "it cannot make ", type, " of ", input.type());
  const Tensor output = call.output(type);
  const Dtype unit = ops::bits_of_width(std::min(size_of(real_part_of(type.dtype)), size_of(input.dtype)));
  call.builder.routine(
      {output}, {input},
      [unit, sizes = Dims{type.bytes() / size_of(unit)}](Stream& stream, const Views& out, const Views& in) {
        ops::copy(stream, View::contiguous(out[0].address, unit, sizes),
                  View::contiguous(in[0].address, unit, sizes));
      });
  return {output};
}

Tensors replace_slice(Call& call) {
  const Tensor &input = call.input(0), &source = call.input(1);
  const Slice slice(call, input);
  source.expanded(slice.of(input).sizes);
  const Tensor output = call.output(input.type(), input);
  call.builder.routine({output}, {input, source}, [slice](Stream& stream, const Views& out, const Views& in) {
    ops::copy(stream, out[0], in[0]);
    ops::copy(stream, slice.of(out[0]), in[1]);
  });
  return {output};
}

Tensors flip(Call& call) {
  const Tensor& input = call.input(0);
  const Tensor output = call.output(input.type(), input);
  call.builder.routine({output}, {input},
                       [dims = call.dims(input)](Stream& stream, const Views& out, const Views& in) {
                         View source = in[0];
                         for (int d = 0; d < source.rank(); ++d) {
                           if ((dims >> d & 1) != 0) source = ops::reversed(source, d);
                         }
                         ops::copy(stream, out[0], source);
                       });
  return {output};
}

Tensors concatenate(Call& call) {
  const Tensor& first = call.input(0);
  const int dim = call.dim(first);
  Dims shape = first.sizes;
  int64_t length = 0;
  Tensors parts;
  for (int place = 0; place < call.input_count(); ++place) {
    const Tensor& part = parts.emplace_back(call.input(place));
    if (part.rank() == first.rank()) shape[dim] = part.sizes[dim];
    require(part.sizes == shape, "the shapes ", first.sizes, " and ", part.sizes, " cannot be joined");
    length += shape[dim];
  }
  shape[dim] = length;
  const Tensor output = call.output({call.result().dtype, shape}, first);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    call.builder.copy_into(call.builder.view(output, narrowed(output, dim, start, part.sizes[dim])), part);
    start += part.sizes[dim];
  }
  return {output};
}

// `before` is for the last dimensions, and a negative amount crops.
void pad_with_number(Stream& stream, View output, View input, const Dims& before, const Scalar& number) {
  ops::fill(stream, output, number);
  for (int i = 0, d = input.rank() - before.size(); i < before.size(); ++i, ++d) {
    const int64_t skipped = std::max<int64_t>(-before[i], 0), start = std::max<int64_t>(before[i], 0),
                  size = std::min(input.sizes[d] - skipped, output.sizes[d] - start);
    if (size <= 0) return;
    input = narrowed(input, d, skipped, size);
    output = narrowed(output, d, start, size);
  }
  ops::copy(stream, output, input);
}

Tensors pad(Call& call) {
  const Tensor& input = call.input(0);
  const std::string& mode = call.word("mode");
  const Dims before = call.integers("before"), after = call.integers("after");
  require(mode == "constant" ||
              ((mode == "reflect" || mode == "replicate") && !before.empty() && before.size() <= 3),
          "it has no mode '", mode, "' for ", before.size(), " dimensions");
  require(before.size() == after.size() && before.size() <= input.rank(), "a tensor of shape ", input.sizes,
          " cannot be padded by ", before, " and ", after);
  Dims shape = input.sizes;
  for (int i = 0, d = input.rank() - before.size(); i < before.size(); ++i, ++d) {
    require(std::min(before[i], after[i]) >= -limits::elements &&
                std::max(before[i], after[i]) <= limits::elements,
            "it cannot pad by ", before, " and ", after);
    require(mode != "reflect" || std::max(before[i], after[i]) < shape[d], "a size of ", shape[d],
            " is too small to reflect");
    shape[d] += before[i] + after[i];
  }
  const Tensor output = call.output({input.dtype, shape}, input);
  if (mode == "constant") {
    call.builder.routine(
        {output}, {input},
        [before, number = call.number("value")](Stream& stream, const Views& out, const Views& in) {
          pad_with_number(stream, out[0], in[0], before, number);
        });
  } else {
    const ops::Padding padding{
        mode == "reflect" ? ops::Padding::Mode::reflect : ops::Padding::Mode::replicate, before};
    call.builder.routine({output}, {input}, [padding](Stream& stream, const Views& out, const Views& in) {
      padding.run(stream, ops::Pass::forward, out[0], in[0]);
    });
  }
  return {output};
}

// clang-format off
const OperatorTable movements{
    {"reshape", 1, 1, "", "", reshape},
    {"expand", 1, 1, "", "", expand},
    {"permute", 1, 1, "dims", "", permute},
    {"slice", 1, 1, "dim start end step", "", slice},
    {"select", 1, 1, "dim index", "", select},
    {"unfold", 1, 1, "dim size step", "", unfold},
    {"reinterpret", 1, 1, "", "", reinterpret},
    {"replace_slice", 2, 2, "dim start end step", "", replace_slice},
    {"flip", 1, 1, "dims", "", flip},
    {"concatenate", 1, any_number, "dim", "", concatenate},
    {"pad", 1, 1, "before after value", "mode", pad},
};
// clang-format on

}  // namespace
}  // namespace rekindle::graph
