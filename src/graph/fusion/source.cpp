#include "graph/fusion/source.h"

#include <mutex>
#include <set>
#include <unordered_map>

#include "base/embedded.h"
#include "graph/fusion/instantiate.h"

namespace rekindle::graph {
namespace {

using Kind = Instruction::Kind;

constexpr std::array<const char*, 14> tensor_names{"t0", "t1", "t2", "t3",  "t4",  "t5",  "t6",
                                                   "t7", "t8", "t9", "t10", "t11", "t12", "t13"};

class Writer {
 public:
  Writer(const Group& group, int sums, bool as_epilogue) : group_(group), tensor_of_(group.code.size(), -1) {
    std::array<std::vector<int>, phase_count> wanted;
    for (const Store& store : group.stores) store.list_operands(wanted[store.phase]);
    for (int i = 0; i < size(); ++i) {
      const Instruction& instruction = group.code[i];
      if (instruction.kind != Kind::reduce) continue;
      reductions_.push_back(i);
      wanted[of_elements].insert(wanted[of_elements].end(), instruction.operands.begin(),
                                 instruction.operands.end());
    }
    for (int phase = 0; phase < phase_count; ++phase)
      needed_[phase] = group.needed_for(wanted[phase], phase == of_elements);
    signature.layouts = {leading_access(sums).strides};
    if (const ops::IndexRule* rule = group.index_rule()) signature.fault = &rule->fault;
    declare(as_epilogue ? sums : -1);
  }

  std::string own_code() const {
    std::ostringstream text;
    for (int i = 0; i < size(); ++i) {
      if (group_.code[i].kind == Kind::apply) text << function(i);
    }
    if (group_.has_second_pass()) text << pass(of_second_pass, "LATE_") << "\n";
    text << pass(of_elements, "");
    for (const int i : reductions_) {
      const Instruction& reduce = group_.code[i];
      text << line_break << "STATE(j).of" << i << " = with_element" << i << "(STATE(j).of" << i << ", "
           << operand(reduce, 0) << ", 0, " << operand(reduce, 1) << ");";
    }
    if (group_.reduces)
      text << "\n#define WRITE_STATE(state, at)" << statements(of_outputs) << "\n" << joint_state();
    return text.str() + "\n";
  }

  std::string libraries() const {
    std::set<Dtype> computed;
    for (const Instruction& instruction : group_.code) computed.insert(instruction.compute);
    std::string text;
    for (const Dtype dtype : computed) text += numbers_for(dtype);
    for (const int i : reductions_)
      text += states_for(*group_.code[i].reduction, group_.code[i].compute, concat(i));
    return text;
  }

  Signature signature;

 private:
  static constexpr const char* line_break = " \\\n  ";

  int size() const { return static_cast<int>(group_.code.size()); }

  // The access that should run through memory in order.
  Access leading_access(int sums) const {
    const std::vector<Access> loads = group_.loads();
    const auto found = std::find_if(loads.begin(), loads.end(), [&](const Access& load) {
      return sums >= 0 ? load.buffer == sums : group_.reduces && !load.repeats();
    });
    return found != loads.end() ? *found : group_.stores[0].access;
  }

  int add_tensor(const Access& access, bool is_output, bool per_element) {
    std::vector<Dims>& layouts = signature.layouts;
    const auto form = std::find(layouts.begin(), layouts.end(), access.strides) - layouts.begin();
    if (form == static_cast<int>(layouts.size())) layouts.push_back(access.strides);
    const size_t place = signature.tensors.size();
    signature.tensors.push_back({tensor_names.at(place), access, static_cast<int>(form), is_output,
                                 per_element && !access.is_indexed()});
    return static_cast<int>(place);
  }

  void declare(int given_buffer) {
    std::set<Dtype> types;
    for (int i = 0; i < size(); ++i) {
      const Instruction& instruction = group_.code[i];
      types.insert({instruction.dtype, instruction.compute});
      if (instruction.kind == Kind::load && instruction.access.buffer != given_buffer)
        tensor_of_[i] =
            add_tensor(instruction.access, false, needed_[of_elements][i] || needed_[of_second_pass][i]);
      if (instruction.kind != Kind::number) continue;
      std::vector<Scalar>& numbers = signature.numbers[computed_as(instruction.dtype)];
      number_of_[i] = concat("p.", numbers_name(computed_as(instruction.dtype)), "[", numbers.size(), "]");
      numbers.push_back(instruction.number);
    }
    signature.types.assign(types.begin(), types.end());
    for (const Store& store : group_.stores) add_tensor(store.access, true, store.phase != of_outputs);
  }

  // Each result is rounded to its dtype, as it would be in memory.
  std::string function(int i) const {
    const Instruction& apply = group_.code[i];
    const char* result = type_name(apply.dtype);
    std::ostringstream text;
    text << "DEVICE " << result << " " << apply.expression->name << "_" << i << "(";
    for (int o = 0; o < apply.operands.size(); ++o) {
      text << (o > 0 ? ", " : "") << type_name(apply.compute) << " "
           << (o < apply.input_count ? std::string(1, "abcde"[o]) : concat("s", o - apply.input_count));
    }
    text << ") {\n  " << result << " y = ZERO(" << result << ");\n  "
         << text_for(apply.expression->text_for(apply.compute), apply.compute, apply.dtype)
         << ";\n  return ROUNDED(" << result << ", " << result << ", y);\n}\n";
    return text.str();
  }

  std::string operand(const Instruction& user, int place) const {
    const int value = user.operands[place];
    const Dtype own = group_.code[value].dtype;
    if (own == user.compute) return concat("v", value);
    return concat("CAST(", type_name(user.compute), ", ", type_name(own), ", v", value, ")");
  }

  std::string right_side(int i, bool per_output) const {
    const char* state = per_output ? "state" : "STATE(j)";
    const Instruction& instruction = group_.code[i];
    const char* type = type_name(instruction.dtype);
    const auto rounded = [&](const std::string& value) {
      return concat("ROUNDED(", type, ", ", type, ", ", value, ")");
    };
    switch (instruction.kind) {
      case Kind::load: {
        if (tensor_of_[i] < 0) return rounded("SUM(j)");
        const Signature::Tensor& tensor = signature.tensors[tensor_of_[i]];
        if (instruction.access.is_indexed()) {
          const int place = instruction.operands[0];
          return concat("v", place, " < 0 ? ZERO(", type, ") : (", type, ")LOAD(",
                        moved(tensor, place, per_output), ")");
        }
        return per_output ? concat("LOAD(", tensor.name, ", at[", tensor.form, "])")
                          : concat(tensor.name, "_values[j]");
      }
      case Kind::number:
        return number_of_.at(i);
      case Kind::apply: {
        std::string call = concat(instruction.expression->name, "_", i, "(");
        for (int o = 0; o < instruction.operands.size(); ++o)
          call += (o > 0 ? ", " : "") + operand(instruction, o);
        return call + ")";
      }
      case Kind::place:
        return concat("PLACE_OF(", operand(instruction, 0), ", ", operand(instruction, 1), ", ",
                      operand(instruction, 2), ", ", instruction.rule->wraps ? "true" : "false", ")");
      case Kind::reduce:
        return rounded(concat("first_result", i, "(", state, ".of", i, ", ", operand(instruction, 1), ")"));
      default:
        return rounded(concat("second_result", instruction.operands[0], "(", state, ".of",
                              instruction.operands[0], ")"));
    }
  }

  // The first two arguments of an indexed LOAD or STORE.
  static std::string moved(const Signature::Tensor& tensor, int place, bool per_output) {
    const std::string own =
        per_output ? concat("at[", tensor.form, "]") : concat("OFFSET_OF(j, ", tensor.form, ")");
    return concat(tensor.name, ", ", own, " + (index_t)v", place);
  }

  const Signature::Tensor& tensor_for(const Store& store) const {
    return signature
        .tensors[signature.tensors.size() - group_.stores.size() + (&store - group_.stores.data())];
  }

  std::string statements(Phase phase) const {
    std::ostringstream text;
    for (int i = 0; i < size(); ++i) {
      if (needed_[phase][i])
        text << line_break << "const " << type_name(group_.code[i].dtype) << " v" << i << " = "
             << right_side(i, phase == of_outputs) << ";";
    }
    for (const Store& store : group_.stores) {
      if (store.phase != phase) continue;
      const Signature::Tensor& tensor = tensor_for(store);
      text << line_break;
      if (store.place >= 0) {
        text << "if (v" << store.place << " >= 0) STORE(" << moved(tensor, store.place, phase == of_outputs)
             << ", v" << store.value << ");";
      } else if (phase == of_outputs) {
        text << "STORE(" << tensor.name << ", at[" << tensor.form << "], v" << store.value << ");";
      } else {
        text << tensor.name << "_values[j] = v" << store.value << ";";
      }
    }
    return text.str();
  }

  // The three macros that elements.kernel runs, without the end of the last one's line.
  std::string pass(Phase phase, const char* prefix) const {
    const auto named = [](const Signature::Tensor& tensor) {
      return tensor.access.is_indexed() ? "" : concat(" F(", tensor.name, ", ", tensor.form, ")");
    };
    std::string loads, stores;
    for (int i = 0; i < size(); ++i) {
      if (needed_[phase][i] && tensor_of_[i] >= 0) loads += named(signature.tensors[tensor_of_[i]]);
    }
    for (const Store& store : group_.stores) {
      if (store.phase == phase) stores += named(tensor_for(store));
    }
    return concat("#define ", prefix, "EACH_LOAD(F)", loads, "\n#define ", prefix, "EACH_STORE(F)", stores,
                  "\n#define ", prefix, "COMPUTE(j)", statements(phase));
  }

  // The State that lanes.kernel wants, made of each reduction's.
  std::string joint_state() const {
    std::string members, empty, merged, floats;
    bool is_all_floats = true;
    for (const int i : reductions_) {
      members += concat(" State", i, " of", i, ";");
      empty += concat(" a.of", i, " = empty_state", i, "();");
      merged += concat(" a.of", i, " = merged", i, "(a.of", i, ", b.of", i, ");");
      floats += concat(" EACH_FIELD", i, "(F, a.of", i, ")");
      is_all_floats = is_all_floats && computed_as(group_.code[i].dtype) == Dtype::f32;
    }
    return concat("typedef struct {", members, " } State;\nDEVICE State empty_state() { State a;", empty,
                  " return a; }\nDEVICE State merged(State a, State b) {", merged, " return a; }",
                  is_all_floats ? "\n#define EACH_FLOAT(F, a)" + floats : "");
  }

  const Group& group_;
  std::vector<int> reductions_, tensor_of_;
  std::map<int, std::string> number_of_;
  std::array<std::vector<bool>, phase_count> needed_;
};

}  // namespace

const char* numbers_name(Dtype computed) {
  return computed == Dtype::f32   ? "floats"
         : computed == Dtype::f64 ? "doubles"
         : computed == Dtype::i32 ? "integers"
                                  : "wide_integers";
}

Source::Source(const Group& group, int sums, bool as_epilogue) {
  const Writer writer(group, sums, as_epilogue);
  signature = writer.signature;
  own_code = writer.own_code();
  std::string key = own_code;  // the code names its types, but not its reductions
  for (const Instruction& instruction : group.code) {
    if (instruction.reduction != nullptr) key += concat(instruction.reduction->name, instruction.compute);
  }

  static std::mutex mutex;
  static auto& texts = *new std::unordered_map<std::string, std::string>;
  const std::lock_guard lock(mutex);
  std::string& whole = texts[key];
  if (whole.empty()) {
    whole = concat(writer.libraries(), own_code, embedded_file("graph/fusion/elements.kernel"),
                   as_epilogue ? embedded_file("graph/fusion/epilogue.kernel") : "");
  }
  text = whole.c_str();
}

}  // namespace rekindle::graph
