#include <rekindle/model.h>

#include <cstdlib>

#include "model/device_model.h"
#include "model/device_tensors.h"

namespace rekindle {
namespace {

ElementType element_type_of(Dtype dtype) {
  const auto& dtypes = model::model_dtypes;
  return static_cast<ElementType>(std::find(dtypes.begin(), dtypes.end(), dtype) - dtypes.begin());
}

std::vector<Port> ports_of(const std::vector<model::Port>& ports) {
  std::vector<Port> made;
  for (const model::Port& port : ports) {
    std::vector<int64_t>& shape = made.emplace_back(Port{port.name, element_type_of(port.dtype), {}}).shape;
    for (const model::Term& size : port.shape().items())
      shape.push_back(size.kind() == model::Term::Kind::integer ? size.integer() : -1);
  }
  return made;
}

TensorType type_of(const Tensor& tensor) {
  const auto place = static_cast<size_t>(tensor.type);
  require(place < model::model_dtypes.size(), "no element type has the number ", place);
  TensorType type{model::model_dtypes[place],
                  {tensor.shape.data(), tensor.shape.data() + tensor.shape.size()}};
  graph::check_shape(type.sizes, 0);
  require(type.bytes() == static_cast<int64_t>(tensor.bytes.size()), "a tensor of ", type, " must have ",
          type.bytes(), " bytes, but has ", tensor.bytes.size());
  return type;
}

model::DeviceModel load(model::CheckedFile file, int device_index) {
  Device& device = device_at(device_index);
  static const int drains_at_exit [[maybe_unused]] = std::atexit(drain_devices);
  const std::lock_guard turn(device.turn());
  return {std::move(file), device.stream()};
}

}  // namespace

struct Model::State {
  State(const std::string& path, int device)
      : model(load(model::CheckedFile(path), device)),
        inputs(ports_of(model.file().inputs())),
        outputs(ports_of(model.file().outputs())) {}

  const model::DeviceModel model;
  const std::vector<Port> inputs, outputs;
};

Model::Model(const std::string& path, int device) : state_(std::make_shared<const State>(path, device)) {}

const std::vector<Port>& Model::inputs() const { return state_->inputs; }
const std::vector<Port>& Model::outputs() const { return state_->outputs; }

std::vector<Tensor> Model::run(const std::vector<Tensor>& inputs) const {
  const model::DeviceModel& model = state_->model;
  std::vector<TensorType> types;
  std::transform(inputs.begin(), inputs.end(), std::back_inserter(types), type_of);
  const std::lock_guard turn(model.device().turn());
  const auto instance = model.instance_for(types);
  Stream& stream = model.device().stream();
  const model::DeviceTensors given(stream, types), made(stream, instance->outputs());
  for (size_t i = 0; i < inputs.size(); ++i)
    stream.upload(given.addresses()[i], inputs[i].bytes.data(), types[i].bytes());
  model.run(stream, *instance, given.addresses(), made.addresses());
  std::vector<Tensor> outputs(instance->outputs().size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorType& type = instance->outputs()[i];
    outputs[i].type = element_type_of(type.dtype);
    outputs[i].shape.assign(type.sizes.begin(), type.sizes.end());
    outputs[i].bytes.resize(type.bytes());
    stream.download(outputs[i].bytes.data(), made.addresses()[i], type.bytes());
  }
  return outputs;
}

}  // namespace rekindle
