// nn.RNN, nn.GRU and nn.LSTM with one node of autograd for each layer. Torch's own loop over the cells costs
// a dozen operators a step, and serves what this does not: tracing, transforms and second derivatives.
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/gru_native.h>
#include <ATen/ops/lstm_native.h>
#include <ATen/ops/rnn_relu_native.h>
#include <ATen/ops/rnn_tanh_native.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <numeric>

#include "ops/recurrent/layer.h"
#include "torch/dispatch/tensors.h"

namespace rekindle::adapter {
namespace {

using ops::RecurrentCell;
using torch::autograd::AutogradContext;
using Tensors = std::vector<Tensor>;
using BatchSizes = std::vector<int64_t>;

struct Network {
  RecurrentCell cell;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool train, bidirectional;

  int64_t directions() const { return bidirectional ? 2 : 1; }

  // `call` gets the function of the cell, and the states in the form that it takes.
  template <class Call>
  Tensors by_torch(at::TensorList states, const Call& call) const {
    const auto listed = [](const auto& results) {
      return std::apply([](auto... each) { return Tensors{each...}; }, results);
    };
    switch (cell) {
      case RecurrentCell::lstm:
        return listed(call([](auto... all) { return at::native::lstm(all...); }, states));
      case RecurrentCell::gru:
        return listed(call([](auto... all) { return at::native::gru(all...); }, states[0]));
      case RecurrentCell::tanh:
        return listed(call([](auto... all) { return at::native::rnn_tanh(all...); }, states[0]));
      default:
        return listed(call([](auto... all) { return at::native::rnn_relu(all...); }, states[0]));
    }
  }

  Tensors packed_by_torch(const Tensor& rows, const Tensor& sizes, at::TensorList states,
                          at::TensorList parameters) const {
    return by_torch(states, [&](const auto& function, const auto& state) {
      return function(rows, sizes, state, parameters, has_biases, layers, dropout, train, bidirectional);
    });
  }
};

// The places of the saved tensors. The arguments come first, with their directions stacked. An absent one is
// empty.
enum Saved {
  source,
  first_hidden,
  first_cell,
  input_weight,
  hidden_weight,
  input_bias,
  hidden_bias,
  projection,
  argument_count,
  gates = argument_count,
  hiddens,
  extras,
  unprojected
};

bool is_present(const Tensor& tensor) { return tensor.numel() > 0; }

std::optional<View> view_if_present(const Tensor& tensor) {
  return is_present(tensor) ? std::optional(view_of(tensor)) : std::nullopt;
}

ops::RecurrentLayer layer_of(RecurrentCell cell, const BatchSizes& batch_sizes, const Tensors& saved) {
  return {cell,
          batch_sizes,
          false,
          view_of(saved[source]),
          view_of(saved[input_weight]),
          view_of(saved[hidden_weight]),
          view_if_present(saved[input_bias]),
          view_if_present(saved[hidden_bias]),
          view_if_present(saved[projection])};
}

ops::RecurrentLayer::Record record_of(const Tensors& saved) {
  return {view_of(saved[gates]), view_of(saved[hiddens]), view_of(saved[extras]),
          view_of(saved[unprojected])};
}

// Through torch's loop, so that they can be differentiated again.
Tensors differentiable_gradients(AutogradContext* context, RecurrentCell cell, const BatchSizes& batch_sizes,
                                 Tensors given, Tensors seeds) {
  Tensors wanted, parameters;
  for (int place = 0; place < argument_count; ++place) {
    given[place] = given[place].alias();  // one argument may depend on another
    if (context->needs_input_grad(place)) wanted.push_back(given[place]);
  }
  const int64_t directions = given[hidden_weight].size(0);
  const bool has_biases = is_present(given[input_bias]);
  for (int64_t d = 0; d < directions; ++d) {
    parameters.insert(parameters.end(), {given[input_weight].chunk(directions)[d], given[hidden_weight][d]});
    if (has_biases)
      parameters.insert(parameters.end(), {given[input_bias].chunk(directions)[d], given[hidden_bias][d][0]});
    if (is_present(given[projection])) parameters.push_back(given[projection][d]);
  }
  const Tensors results = Network{cell, has_biases, 1, 0, true, directions == 2}.packed_by_torch(
      given[source], at::tensor(batch_sizes), {given[first_hidden], given[first_cell]}, parameters);
  seeds.resize(results.size());
  const Tensors found = torch::autograd::grad(results, wanted, seeds, true, true);
  Tensors gradients(argument_count + 3);
  for (int place = 0, next = 0; place < argument_count; ++place) {
    if (context->needs_input_grad(place)) gradients[place] = found[next++];
  }
  return gradients;
}

// Gives the output's rows and the last states.
struct RecurrentLayer : torch::autograd::Function<RecurrentLayer> {
  static Tensors forward(AutogradContext* context, at::TensorList arguments, RecurrentCell cell,
                         const BatchSizes& batch_sizes, bool records) {
    Tensors saved = arguments.vec();
    const ops::RecurrentLayer layer = layer_of(cell, batch_sizes, saved);
    const int64_t rows = saved[source].size(0), directions = layer.directions();
    const c10::TensorOptions options = saved[source].options();
    const auto keep = [&](int64_t width) { saved.push_back(new_tensor({rows, directions, width}, options)); };
    if (records) {
      keep(saved[hidden_weight].size(1));
      keep(layer.shown());
      keep(ops::gates_of(cell) > 1 ? layer.width() : 0);
      keep(layer.projection ? layer.width() : 0);
    }
    const Tensors results{new_tensor({rows, directions * layer.shown()}, options),
                          saved[first_hidden].clone(c10::MemoryFormat::Contiguous),
                          saved[first_cell].clone(c10::MemoryFormat::Contiguous)};
    layer.forward(stream_of(saved[source]), view_of(results[0]),
                  {view_of(results[1]), view_if_present(results[2])},
                  records ? std::optional(record_of(saved)) : std::nullopt);
    context->save_for_backward(saved);
    context->saved_data["cell"] = static_cast<int64_t>(cell);
    context->saved_data["batch_sizes"] = batch_sizes;
    return results;
  }

  static Tensors backward(AutogradContext* context, const Tensors& seeds) {
    Tensors saved = context->get_saved_variables();
    const auto cell = static_cast<RecurrentCell>(context->saved_data["cell"].toInt());
    const BatchSizes batch_sizes = context->saved_data["batch_sizes"].toIntVector();
    if (at::areAnyTensorSubclassLike(seeds) || c10::GradMode::is_enabled()) {
      const c10::AutoGradMode recording(true);
      return differentiable_gradients(context, cell, batch_sizes, saved, seeds);
    }
    for (const Saved recorded : {gates, hiddens, extras, unprojected})
      saved[recorded] = saved[recorded].contiguous();  // a hook may have stored it otherwise
    Tensors gradients(argument_count + 3);
    const auto make = [&](Saved place) {
      return gradients[place] = new_tensor(saved[place].sizes(), saved[place].options());
    };
    const auto if_needed = [&](Saved place) {
      return context->needs_input_grad(place) ? view_if_present(make(place)) : std::nullopt;
    };
    const Tensor of_output = seeds[0].resolve_neg().contiguous();
    layer_of(cell, batch_sizes, saved)
        .backward(
            stream_of(of_output),
            {{view_of(make(first_hidden).copy_(seeds[1])), view_if_present(make(first_cell).copy_(seeds[2]))},
             if_needed(source),
             if_needed(input_weight),
             if_needed(hidden_weight),
             if_needed(input_bias),
             if_needed(hidden_bias),
             if_needed(projection)},
            view_of(of_output), record_of(saved));
    return gradients;
  }
};

// Arguments that do not fit together are left to torch too, for its errors.
bool suits_layers(const Network& network, const Tensor& rows, const BatchSizes& sizes, const Tensors& states,
                  const Tensors& parameters) {
  if (rows.dim() != 2 || rows.numel() == 0 || sizes.empty() || sizes.back() < 1 ||
      !std::is_sorted(sizes.rbegin(), sizes.rend()) ||
      std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) != rows.size(0) ||
      states.size() != (network.cell == RecurrentCell::lstm ? 2U : 1U) ||
      std::any_of(states.begin(), states.end(),
                  [](const Tensor& state) { return state.dim() != 3 || state.numel() == 0; }))
    return false;
  const int64_t shown = states[0].size(2), width = states.back().size(2), directions = network.directions();
  const int64_t height = ops::gates_of(network.cell) * width, stacked = network.layers * directions;
  std::vector<std::vector<int64_t>> shapes{rows.sizes().vec()};
  for (const Tensor& state : states) shapes.push_back({stacked, sizes[0], state.size(2)});
  for (int64_t place = 0; place < stacked; ++place) {
    shapes.insert(shapes.end(),
                  {{height, place < directions ? rows.size(1) : directions * shown}, {height, shown}});
    if (network.has_biases) shapes.insert(shapes.end(), 2, {height});
    if (shown != width) shapes.push_back({shown, width});
  }
  Tensors all{rows};
  for (const Tensors* list : {&states, &parameters}) all.insert(all.end(), list->begin(), list->end());
  return std::equal(
      all.begin(), all.end(), shapes.begin(), shapes.end(), [&](const Tensor& tensor, const auto& shape) {
        return tensor.sizes() == shape && tensor.device() == rows.device() && tensor.is_floating_point() &&
               tensor.dtype() == rows.dtype() && !tensor.is_neg() && !tensor._fw_grad(0).defined();
      });
}

Tensors under_autocast(at::TensorList tensors) {
  if (c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastPrivateUse1)) return tensors.vec();
  const c10::ScalarType type = at::autocast::get_lower_precision_fp_from_device_type(gpu_type);
  return at::autocast::cached_cast(type, tensors, gpu_type);
}

bool has_subclass(const Tensor& input, at::TensorList states, at::TensorList parameters) {
  return at::isTensorSubclassLike(input) || at::areAnyTensorSubclassLike(states) ||
         at::areAnyTensorSubclassLike(parameters);
}

// The output's rows and the last states, or nothing if torch must do it.
Tensors by_layers(const Network& network, const Tensor& input, const BatchSizes& sizes,
                  at::TensorList given_states, at::TensorList given_parameters) {
  const Tensors states = under_autocast(given_states), parameters = under_autocast(given_parameters);
  Tensor rows = under_autocast(input)[0];
  if (!suits_layers(network, rows, sizes, states, parameters)) return {};
  const int64_t directions = network.directions();
  const int64_t roles = static_cast<int64_t>(parameters.size()) / (network.layers * directions);
  const Tensor absent = new_tensor({0}, rows.options());
  std::array<Tensors, 2> lasts;
  for (int64_t layer = 0; layer < network.layers; ++layer) {
    const auto stacked = [&](int64_t role) {
      const Tensor* const first = &parameters[layer * directions * roles + role];
      return network.bidirectional ? at::stack({first[0], first[roles]}) : first->unsqueeze(0);
    };
    const auto own = [&](const Tensor& state) { return state.narrow(0, layer * directions, directions); };
    const Tensors arguments{layer > 0 ? at::dropout(rows, network.dropout, network.train) : rows,
                            own(states[0]),
                            states.size() == 2 ? own(states[1]) : absent,
                            stacked(0).flatten(0, 1),
                            stacked(1),
                            network.has_biases ? stacked(2).flatten() : absent,
                            network.has_biases ? stacked(3).unsqueeze(1) : absent,
                            roles % 2 == 1 ? stacked(roles - 1) : absent};
    const bool records =
        c10::GradMode::is_enabled() &&
        std::any_of(arguments.begin(), arguments.end(), [](const Tensor& it) { return it.requires_grad(); });
    const Tensors made = RecurrentLayer::apply(at::TensorList(arguments), network.cell, sizes, records);
    rows = made[0];
    for (size_t state = 0; state < states.size(); ++state) lasts[state].push_back(made[1 + state]);
  }
  Tensors results{rows};
  for (size_t state = 0; state < states.size(); ++state) results.push_back(at::cat(lasts[state]));
  return results;
}

template <RecurrentCell Cell>
struct Entries {
  static constexpr bool is_lstm = Cell == RecurrentCell::lstm;
  using State = std::conditional_t<is_lstm, at::TensorList, const Tensor&>;
  using Results = std::conditional_t<is_lstm, std::tuple<Tensor, Tensor, Tensor>, std::tuple<Tensor, Tensor>>;

  static Results as_tuple(const Tensors& results) {
    if constexpr (is_lstm) {
      return {results[0], results[1], results[2]};
    } else {
      return {results[0], results[1]};
    }
  }

  static Results padded(const Tensor& input, State states, at::TensorList parameters, bool has_biases,
                        int64_t layers, double dropout, bool train, bool bidirectional, bool batch_first) {
    const Network network{Cell, has_biases, layers, dropout, train, bidirectional};
    if (!has_subclass(input, states, parameters) && input.dim() == 3) {
      const Tensor sequence = batch_first ? input.transpose(0, 1) : input;
      Tensors results = by_layers(network, sequence.flatten(0, 1),
                                  BatchSizes(sequence.size(0), sequence.size(1)), states, parameters);
      if (!results.empty()) {
        results[0] = results[0].unflatten(0, sequence.sizes().slice(0, 2));
        if (batch_first) results[0] = results[0].transpose(0, 1);
        return as_tuple(results);
      }
    }
    return as_tuple(network.by_torch(states, [&](const auto& function, const auto& state) {
      return function(input, state, parameters, has_biases, layers, dropout, train, bidirectional,
                      batch_first);
    }));
  }

  static Results packed(const Tensor& rows, const Tensor& sizes, State states, at::TensorList parameters,
                        bool has_biases, int64_t layers, double dropout, bool train, bool bidirectional) {
    const Network network{Cell, has_biases, layers, dropout, train, bidirectional};
    if (!has_subclass(rows, states, parameters) && !at::isTensorSubclassLike(sizes) && sizes.is_cpu() &&
        sizes.dim() == 1 && sizes.scalar_type() == at::kLong && sizes.is_contiguous()) {
      const int64_t* const first = sizes.data_ptr<int64_t>();
      const Tensors results =
          by_layers(network, rows, BatchSizes(first, first + sizes.numel()), states, parameters);
      if (!results.empty()) return as_tuple(results);
    }
    return as_tuple(network.packed_by_torch(rows, sizes, states, parameters));
  }

  static void add_to(torch::Library& library, const std::string& name) {
    library.impl((name + ".input").c_str(), TORCH_FN(padded));
    library.impl((name + ".data").c_str(), TORCH_FN(packed));
  }
};

void add_networks(torch::Library& library) {
  Entries<RecurrentCell::lstm>::add_to(library, "lstm");
  Entries<RecurrentCell::gru>::add_to(library, "gru");
  Entries<RecurrentCell::tanh>::add_to(library, "rnn_tanh");
  Entries<RecurrentCell::relu>::add_to(library, "rnn_relu");
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { add_networks(library); }
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { add_networks(library); }

}  // namespace
}  // namespace rekindle::adapter
