// Builds networks from operators of the registry, whose rules give the shapes. What the host can work out,
// and what is empty, gets no operation. Where the host needs data, one network ends and the next begins.
#pragma once

#include <functional>
#include <set>

#include "graph/network.h"
#include "graph/program.h"
#include "onnx/trace/tensor.h"

namespace rekindle::onnx {

// Numbered slots hold the tensors that pass between sections. The first are the model's inputs.
struct Section {
  graph::Network network;
  graph::Parameters parameters;
  Numbers numbers;  // the same, with their formulas
  std::vector<int> input_slots, output_slots;
  std::vector<int> released_slots;  // no later section reads these
  std::vector<std::shared_ptr<const Constant>> constants;
};

struct Request {
  using Attribute = std::variant<Number, Numbers, std::string>;

  const char* op;
  Tensors operands;
  std::map<std::string, Attribute> attributes = {};
  std::optional<Dtype> dtype =
      {};  // of the first result, if the operator asks; otherwise the first operand's
  std::optional<Shape> shape = {};  // likewise
};

// A thread has one trace at a time, which must outlive its tensors.
class Trace {
 public:
  // Runs the section, and returns the bytes of the slot, if that is not negative.
  using Runner = std::function<std::string(Section, int slot)>;

  // Without a runner there is one section, for a model file, and the sizes that vary are symbols.
  explicit Trace(Runner runner = nullptr);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();
  static Trace& current();

  Tensor input(Dtype dtype, const Shape& shape);
  Tensors add(const Request& request);
  // Gives a slot to each result that is not empty, and -1 to the others.
  Section finish(const Tensors& results, std::vector<int>& slots);

  bool holds(const Number& condition);
  // For a model file: what `holds` has assumed.
  const Numbers& conditions() const { return conditions_; }
  bool is_for_file() const { return !runner_; }
  // Waits for the device, unless the host knows the elements.
  const Numbers& read(const Tensor& tensor);
  void release(int slot) { section_.released_slots.push_back(slot); }

  std::string subject;  // names the operations that are added

 private:
  graph::Number parameter(const Number& number);
  graph::Numbers parameters(const Numbers& list);
  graph::Operation operation_for(const Request& request);
  graph::Program lower(graph::Operation operation, const Request& request);
  std::optional<Tensor> on_host(const graph::Operation& operation, const Request& request);
  int value_of(const Tensor& tensor);
  int define(const Tensor& tensor);
  int assemble(const Tensor& tensor);
  Tensors results_of(const graph::Operation& operation, const Request& request, bool may_vary);
  void prune();
  Section close();

  const Runner runner_;
  Section section_;
  int section_number_ = 0, slots_ = 0, symbols_ = 0;
  std::vector<std::weak_ptr<Tensor::State>> made_;  // in this section
  std::map<const Constant*, int> constant_values_;  // likewise
  std::map<std::string, int> symbol_values_;        // the value that has each symbol as a size
  Numbers conditions_;
};

// Branches on a number. A model file then serves only the sizes for which the answer is the same.
inline bool holds(const Number& condition) { return Trace::current().holds(condition); }
int64_t fixed(const Number& integer);
Integers fixed(const Numbers& integers);
// For a shortcut beside a path that is right for all sizes, so that a file need assume nothing.
bool allows(const Number& condition);

inline const Numbers& read(const Tensor& tensor) { return Trace::current().read(tensor); }
Number read_one(const Tensor& tensor);
bool is_empty(const Tensor& tensor);

}  // namespace rekindle::onnx
