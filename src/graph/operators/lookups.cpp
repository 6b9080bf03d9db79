// Operators whose places depend on data. Their kernels check each index.
#include "graph/call.h"
#include "ops/copy/copy.h"
#include "ops/index/accumulate.h"
#include "ops/index/embedding_bag.h"
#include "ops/index/nonzero.h"
#include "ops/index/rules.h"
#include "ops/sort/search.h"
#include "ops/sort/sort.h"
#include "runtime/scratch.h"

namespace rekindle::graph {
namespace {

const ops::IndexRule strict_rule("lookup", ErrorKind::index);

// For places with one axis, in `tensor`. They are read into `dense`, or written from it.
void add_lookup(Builder& builder, const ops::Places& places, const Tensor& tensor, const Tensor& index,
                const Tensor& dense, bool writes) {
  const auto& [indices, size, stride] = places.axes[0];
  const Tensor base = builder.view(tensor, places.base);
  builder.node({writes ? base : dense},
               {(writes ? dense : base).value, builder.view(index, indices.expanded(places.shape())).value},
               Node::Lookup{&places.rule, size, stride, writes});
}

const Tensor& index_input(Call& call, int place) {
  const Tensor& index = call.input(place);
  require(index.dtype == Dtype::i32 || index.dtype == Dtype::i64, "indices cannot be ", index.dtype);
  return index;
}

Tensors gather(Call& call) {
  const Tensor &input = call.input(0), &index = index_input(call, 1);
  const ops::IndexRule& rule = call.network.is_traced ? ops::gather_rule : strict_rule;
  const ops::Places places = ops::Places::of_elements(rule, input, call.dim(input), index);
  const Tensor output = call.output_in_any_order({input.dtype, places.shape()});
  add_lookup(call.builder, places, input, index, output, false);
  return {output};
}

// NumPy's rule: the indices' common shape replaces their dimensions if those are neighbours, and else leads.
ops::Places indexed(const ops::IndexRule& rule, const Views& operands, const Dims& dims) {
  const View& tensor = operands[0];
  Dims common;
  for (int i = 0; i < dims.size(); ++i) common = broadcast_shape(common, operands[i + 1].sizes);
  const auto position = static_cast<int>(dims.back() - dims[0] + 1 == dims.size() ? dims[0] : 0);
  ops::Places places{rule, tensor, {}, std::nullopt};
  for (int i = dims.size() - 1; i >= 0; --i) places.base = places.base.selected(static_cast<int>(dims[i]), 0);
  for (int d = 0; d < common.size(); ++d) {
    places.base = places.base.unsqueezed(position + d);
    places.base.sizes[position + d] = common[d];
  }
  for (int i = 0; i < dims.size(); ++i) {
    View index = operands[i + 1].expanded(common);
    while (position + index.rank() < places.base.rank()) index = index.unsqueezed(index.rank());
    const auto dim = static_cast<int>(dims[i]);
    places.axes.push_back({index, tensor.sizes[dim], tensor.strides[dim]});
  }
  return places;
}

// The first input, and the indices for its leading dimensions, which are the inputs from `first` on.
struct Indexing {
  Indexing(Call& call, int first)
      : rule(call.flag("wraps")       ? ops::index_rule
             : call.network.is_traced ? ops::select_rule
                                      : strict_rule),
        operands{call.input(0)} {
    require(call.input_count() <= first + operands[0].rank(), "it cannot take ", call.input_count(),
            " inputs");
    for (int place = first; place < call.input_count(); ++place) {
      if (!call.optional_input(place)) continue;
      operands.push_back(index_input(call, place));
      dims.push_back(place - first);
    }
    require(!dims.empty(), "it has no indices");
  }

  ops::Places places() const { return indexed(rule, {operands.begin(), operands.end()}, dims); }

  const ops::IndexRule& rule;
  Tensors operands;
  Dims dims;
};

Tensors index(Call& call) {
  const Indexing indexing(call, 1);
  const Tensor output = call.output_in_any_order({call.input(0).dtype, indexing.places().shape()});
  if (indexing.dims.size() == 1) {
    add_lookup(call.builder, indexing.places(), indexing.operands[0], indexing.operands[1], output, false);
    return {output};
  }
  call.builder.routine(
      {output}, indexing.operands,
      [&rule = indexing.rule, dims = indexing.dims](Stream& stream, const Views& out, const Views& in) {
        ops::gather(stream, out[0], indexed(rule, in, dims));
      });
  return {output};
}

// Writes one slice of its result, which must be a tensor of the caller's, and leaves the others.
Tensors put_slice(Call& call) {
  const Tensor &source = call.input(0), &index = index_input(call, 1);
  require(call.network.is_traced && index.count() == 1, "only a compiled graph can write to its inputs");
  const Tensor target = call.output_in_any_order(call.result());
  const ops::Places places = ops::Places::of_slices(ops::copy_rule, target, call.dim(target), index);
  require(source.type() == TensorType{target.dtype, places.shape()}, "it cannot write ", source.type(),
          " to ", target.type());
  add_lookup(call.builder, places, target, index, source, true);
  return {target};
}

// A copy of the first operand, with `source` written to the places that `places_in` finds among the operands.
template <class Find>
Tensors write_to_copy(Call& call, Tensors operands, const Tensor& source, const Find& places_in) {
  const ops::Accumulation how{
      call.choice<ops::Combine>("combine", {"last", "sum", "mean", "product", "max", "min"}),
      !call.flag("drops_old")};
  const Dims shape = places_in(Views(operands.begin(), operands.end())).shape();
  check_shape(shape);
  source.expanded(shape);
  require(source.dtype == operands[0].dtype, "it cannot mix ", operands[0].dtype, " and ", source.dtype);
  if (how.combine >= ops::Combine::maximum) require_real(source.dtype);
  const Tensor output = call.output(operands[0].type());
  operands.push_back(source);
  call.builder.routine({output}, operands, [=](Stream& stream, const Views& out, Views in) {
    ops::copy(stream, out[0], in[0]);
    in[0] = out[0];
    how.combine == ops::Combine::last ? ops::scatter(stream, places_in(in), in.back())
                                      : ops::accumulate(stream, places_in(in), in.back(), how);
  });
  return {output};
}

Tensors scatter(Call& call) {
  const Tensor &input = call.input(0), &source = call.input(1), &index = index_input(call, 2);
  View used = source;  // it may be larger than the index
  for (int d = 0; d < std::min(source.rank(), index.rank()); ++d)
    used.sizes[d] = std::min(source.sizes[d], index.sizes[d]);
  return write_to_copy(call, {input, index}, call.builder.view(source, used),
                       [dim = call.dim(input)](const Views& in) {
                         return ops::Places::of_elements(strict_rule, in[0], dim, in[1]);
                       });
}

Tensors index_put(Call& call) {
  const Indexing indexing(call, 2);
  return write_to_copy(
      call, indexing.operands, call.input(1),
      [&rule = indexing.rule, dims = indexing.dims](const Views& in) { return indexed(rule, in, dims); });
}

Tensors embedding_bag(Call& call) {
  const Tensor &table = call.input(0), &indices = index_input(call, 1), &offsets = index_input(call, 2);
  const std::optional<Tensor> weights = call.optional_input(3);
  require_alike_floats(table, {weights});
  require(table.rank() == 2 && indices.rank() == 1 && offsets.rank() == 1 &&
              (!weights || weights->sizes == indices.sizes),
          "it cannot make bags of ", table.sizes, " from indices ", indices.sizes, " and offsets ",
          offsets.sizes);
  const auto mode = call.choice<ops::EmbeddingBags::Mode>("mode", {"sum", "mean", "max"});
  const int64_t bags = offsets.count() - (call.flag("has_end") ? 1 : 0), padding = call.integer("padding");
  require(padding >= -1 && padding < table.sizes[0], "the table has no row ", padding);
  Tensors operands{table, indices, offsets};
  if (weights) operands.push_back(*weights);
  const Tensor output = call.output({table.dtype, {bags, table.sizes[1]}});
  call.builder.routine({output}, operands, [=](Stream& stream, const Views& out, const Views& in) {
    const Dtype dtype = in[1].dtype;
    const Scratch bag_of_index(stream, dtype, in[1].sizes), sizes(stream, dtype, {bags}),
        best_rows(stream, dtype, mode == ops::EmbeddingBags::Mode::maximum ? out[0].sizes : Dims{1});
    ops::EmbeddingBags{in[0], in[1], in[2], optional_at(in, 3), mode, padding}.combine(
        stream, {out[0], bag_of_index, sizes, best_rows});
  });
  return {output};
}

Tensors search(Call& call) {
  const Tensor &sorted = call.input(0), &queries = call.input(1);
  const Dtype dtype = call.result().dtype;
  require_real(sorted.dtype);
  const bool has_rows = sorted.rank() > 1 && sorted.rank() == queries.rank() &&
                        std::equal(sorted.sizes.begin(), sorted.sizes.end() - 1, queries.sizes.begin());
  require(sorted.dtype == queries.dtype && (sorted.rank() == 1 || has_rows), "it cannot look for ",
          queries.type(), " in ", sorted.type());
  require(dtype == Dtype::i32 || dtype == Dtype::i64, "it cannot give ", dtype);
  const Tensor output = call.output({dtype, queries.sizes});
  const ops::Search side = call.flag("right") ? ops::Search::right : ops::Search::left;
  call.builder.routine({output}, {sorted, queries},
                       [side](Stream& stream, const Views& out, const Views& in) {
                         ops::search(stream, side, out[0], in[1], in[0]);
                       });
  return {output};
}

Tensors sort(Call& call) {
  const Tensor& input = call.input(0);
  const int dim = call.dim(input);
  require_real(input.dtype);
  Dims shape = input.sizes;
  shape[dim] = call.integer("count");
  require(shape[dim] <= input.sizes[dim], "it cannot take ", shape[dim], " of ", input.sizes[dim],
          " elements");
  Tensors outputs{call.output({input.dtype, shape}), call.output({Dtype::i64, shape})};
  call.builder.routine(
      outputs, {input},
      [dim, descending = call.flag("descending")](Stream& stream, const Views& out, const Views& in) {
        ops::sort(stream, out[0], out[1], in[0], dim, descending);
      });
  return outputs;
}

// A row of coordinates for each true element, as far as the result has rows. Those left over are zero.
Tensors nonzero(Call& call) {
  const Tensor& mask = call.input(0);
  const TensorType& type = call.result();
  require(mask.dtype == Dtype::b8 && type.dtype == Dtype::i64 && type.sizes.size() == 2 &&
              type.sizes[1] == mask.rank(),
          "it cannot make ", type, " of ", mask.type());
  const Tensor output = call.output(type);
  call.builder.routine({output}, {mask}, [](Stream& stream, const Views& out, const Views& in) {
    ops::fill(stream, out[0], 0);
    ops::TrueElements(stream, in[0]).write_coordinates(out[0]);
  });
  return {output};
}

// clang-format off
const OperatorTable lookups{
    {"gather", 2, 2, "dim", "", gather},
    {"index", 2, any_number, "wraps", "", index},
    {"put_slice", 2, 2, "dim", "", put_slice},
    {"scatter", 3, 3, "dim drops_old", "combine", scatter},
    {"index_put", 3, any_number, "wraps drops_old", "combine", index_put},
    {"embedding_bag", 3, 4, "padding has_end", "mode", embedding_bag},
    {"nonzero", 1, 1, "", "", nonzero},
    {"search", 2, 2, "right", "", search},
    {"sort", 1, 1, "dim count descending", "", sort},
};
// clang-format on

}  // namespace
}  // namespace rekindle::graph
