#include "onnx/provider/provider.h"

#include "onnx/mapping.h"
#include "onnx/partition.h"
#include "onnx/provider/claims.h"
#include "onnx/provider/reading.h"

namespace rekindle::onnx {
namespace {

// Empty if no provider has taken it.
std::string owner_of(Ort::ConstNode node) {
  const char* owner = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &owner));
  return owner != nullptr ? owner : "";
}

// Release 1.23 does not tell the parent.
bool is_subgraph(Ort::ConstGraph graph) {
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    for (const Ort::ConstValueInfo& input : node.GetInputs()) {
      if (input != nullptr && input.IsFromOuterScope()) return true;
    }
  }
  return graph.GetParentNode() != nullptr;
}

}  // namespace

struct Provider::Kernel : OrtNodeComputeInfo {
  explicit Kernel(Provider& owner) : OrtNodeComputeInfo{}, provider(owner) {
    ort_version_supported = api_version;
    // By now the session has asked for the last time which nodes we take.
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
      *state = self;
      return guarded([&] { static_cast<Kernel*>(self)->provider.report(); });
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return guarded([&] { static_cast<Kernel*>(self)->compute(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  void compute(const Ort::KernelContext& context) const {
    std::vector<HostTensor> inputs;
    for (size_t i = 0; i < context.GetInputCount(); ++i) inputs.push_back(view_of(context.GetInput(i)));
    partition->run(inputs, [&](size_t output, const Dims& sizes) {
      return context.GetOutput(output, sizes.begin(), sizes.size()).GetTensorMutableRawData();
    });
  }

  Provider& provider;
  std::unique_ptr<Partition> partition;
};

thread_local std::optional<Graph> Provider::captured;

Provider::Provider(Device* device, const Release& release, const OrtLogger& logger)
    : OrtEp{}, device_(device), release_(release), logger_(&logger) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
    return guarded([&] {
      for (size_t i = 0; i < count; ++i)
        kernels[i] =
            static_cast<Provider*>(self)->compile(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]));
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<Kernel*>(kernels[i]);
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions*) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->report(); });
  };
}

std::vector<std::string> Provider::objections(const Node& node) const {
  if (!release_.passes_captured_tensors && !node.subgraphs().empty())
    return {node.op + " (ONNX Runtime before 1.27)"};
  std::vector<std::string> found = objections_to(node, device_->capabilities().fp64);
  // A partition of ours in a subgraph rules the node out too, but another reason says more.
  const auto is_ours = [](const std::string& reason) { return reason.rfind(provider_name, 0) == 0; };
  if (!std::all_of(found.begin(), found.end(), is_ours))
    found.erase(std::remove_if(found.begin(), found.end(), is_ours), found.end());
  return found;
}

// ONNX Runtime offers the innermost graphs first. If it then inlines a function that nothing took, it asks
// again.
void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) {
  if (device_ == nullptr) {
    captured = read_graph(graph, Weights::copied);
    return;
  }
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  const Graph offered = read_graph(graph, Weights::left_out);
  Claims claims(offered, [&](size_t place) {
    const std::string owner = owner_of(nodes[place]);
    Claims::Reasons reasons = objections(offered.nodes[place]);
    if (reasons.empty() && !owner.empty()) reasons = {"others (" + owner + " has them)"};
    return owner == provider_name ? std::nullopt : std::optional(reasons);
  });
  const bool is_inner = is_subgraph(graph);
  const bool may_be_ours_whole = claims.left.empty() && release_.passes_captured_tensors;
  if (is_inner && (may_be_ours_whole || !release_.takes_several_claims)) return;
  if (partitions_ > 0 && !release_.takes_several_claims)
    claims.give_up("others (ONNX Runtime before 1.24.4)");
  if (!claims.left.empty() && !release_.mixes_providers)
    claims.give_up("others (ONNX Runtime 1.23.0 cannot share a model)");
  for (const std::vector<size_t>& group : claims.groups) {
    std::vector<const OrtNode*> members;
    for (const size_t place : group) members.push_back(nodes[place]);
    const OrtNodeFusionOptions options{api_version, true};
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, members.data(), members.size(), &options));
  }
  if (is_inner) return;
  left_nodes_ = claims.left_count;
  reasons_.clear();
  for (const auto& [reason, count] : claims.left)
    reasons_ += concat(reasons_.empty() ? "" : ", ", count, ' ', reason);
}

OrtNodeComputeInfo* Provider::compile(Ort::ConstGraph graph, Ort::ConstNode fused) {
  auto kernel = std::make_unique<Kernel>(*this);
  ++partitions_;
  Graph own = read_graph(graph, Weights::copied);
  own.inputs = read_ports(fused.GetInputs());  // in the order of a call
  own.outputs = read_ports(fused.GetOutputs());
  claimed_nodes_ += count_nodes(own);
  kernel->partition = std::make_unique<Partition>(std::move(own), *device_);
  return kernel.release();
}

void Provider::report() {
  if (device_ == nullptr) return;
  std::call_once(has_reported_, [&] {
    std::string line =
        concat("Rekindle runs ", claimed_nodes_, " of ", claimed_nodes_ + left_nodes_, " nodes on ",
               device_->info().name, ", in ", partitions_, partitions_ == 1 ? " partition." : " partitions.");
    if (left_nodes_ > 0) line += " These stay on the CPU: " + reasons_ + ".";
    const OrtLoggingLevel level = left_nodes_ > 0 ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO;
    if (level >= logger_.GetLoggingSeverityLevel())
      Ort::ThrowOnError(logger_.LogMessage(level, "provider.cpp", __LINE__, provider_name, line.c_str()));
  });
}

}  // namespace rekindle::onnx
