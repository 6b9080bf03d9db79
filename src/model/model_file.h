// A model file, as docs/model-format.md describes it.
#pragma once

#include "model/container.h"
#include "model/formula.h"

namespace rekindle::model {

// An input or an output.
struct Port {
  std::string name;
  Dtype dtype;
  const Term* entry;

  const Term& shape() const { return (*entry)["shape"]; }
  // Such as "float32 [batch, 3]".
  std::string type_text() const;
};

struct Constant {
  std::string name;
  Dtype dtype;  // on the device; the file may hold a narrower one
  HostTensor stored;
};

class ModelFile {
 public:
  // Checks all but the nodes, which FileNetwork does. The constants point where the tensors do.
  explicit ModelFile(Contents contents);
  explicit ModelFile(std::string_view bytes) : ModelFile(unpack(bytes)) {}
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::vector<Constant>& constants() const { return constants_; }
  const std::vector<Term>& nodes() const { return graph_["nodes"].items(); }
  // What a call from Python needs besides the tensors. It is null in version 1.
  const Term& call() const { return graph_.optional("call"); }
  // The inputs that it was exported with.
  const std::vector<TensorType>& examples() const { return examples_; }

  // The symbols' values for these inputs. Raises if the model does not take them.
  Symbols bind(const std::vector<TensorType>& given) const;
  // For the conditions on symbols that nodes give. `bind` has checked the others.
  void check_all_conditions(const Symbols& symbols) const;
  // Such as "batch from 1 to 64", for each symbol.
  std::vector<std::string> ranges() const;

 private:
  void check_ranges_and_conditions(const Symbols& symbols) const;
  [[noreturn]] void refuse(const Symbols& symbols, const std::string& need) const;

  Term graph_;
  std::vector<Port> inputs_, outputs_;
  std::vector<Constant> constants_;
  std::vector<TensorType> examples_;
};

}  // namespace rekindle::model
