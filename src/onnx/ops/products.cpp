#include "onnx/ops/pointwise.h"

namespace rekindle::onnx {
namespace {

Tensor factor(const Tensor& given, bool transposes) {
  return transposes && given.rank() > 1 ? transpose(given) : given;
}

Tensor gemm(const Call& call) {
  const Tensor a = factor(call[0], call->flag("transA")), b = factor(call[1], call->flag("transB"));
  const double alpha = call->real("alpha", 1), beta = call[2] ? call->real("beta", 1) : 0;
  if (is_empty(a)) return beta != 0 ? matmul(a, b) + call[2] * beta : matmul(a, b);
  return add({"matmul", {a, b, call[2]}, {{"alpha", alpha}, {"beta", beta}}});
}

Results fused_gemm(const Call& call) {
  const Numbers parameters = joined(call->list("activation_alpha"), call->list("activation_beta"));
  return activation(call->word("activation", ""), gemm(call), parameters);
}

Results fused_matmul(const Call& call) {
  const auto operand = [&](int place, const char* moves_batch, const char* transposes) {
    const Tensor given = call->flag(moves_batch) ? move_axis(call[place], 0, -2) : call[place];
    return factor(given, call->flag(transposes));
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) *
         call->real("alpha", 1);
}

// A tensor with a letter for each axis. The axes of an ellipsis have the first codes, from the right.
struct Term {
  static std::string spell(std::string text, int rank) {
    const size_t dots = text.find("...");
    if (dots == std::string::npos) return text;
    std::string codes;
    for (int left = rank - static_cast<int>(text.size()) + 3; left > 0; --left)
      codes += static_cast<char>(left);
    return text.replace(dots, 3, codes);
  }

  // Takes the diagonal of each letter that repeats.
  Term(Tensor given, const std::string& text)
      : tensor(std::move(given)), letters(spell(text, tensor.rank())) {
    require(static_cast<int>(letters.size()) == tensor.rank(), "'", text, "' does not suit ",
            tensor.type_now());
    for (int d = 0; d < tensor.rank(); ++d) {
      const auto first = static_cast<int>(letters.find(letters[d]));
      if (first == d) continue;
      const Tensor steps =
          reshape(arange(tensor.size(d)), joined({tensor.size(d)}, Shape(tensor.rank() - first - 1, 1)));
      tensor = select(gather(tensor, d, steps), d, 0);
      letters.erase(d--, 1);
    }
  }

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }

  // Sums over the other letters.
  Tensor arranged(const std::string& order) const {
    Integers axes, summed;
    for (const char letter : order) axes.push_back(static_cast<int64_t>(letters.find(letter)));
    for (const char letter : letters) {
      if (order.find(letter) != std::string::npos) continue;
      summed.push_back(static_cast<int64_t>(axes.size()));
      axes.push_back(static_cast<int64_t>(letters.find(letter)));
    }
    return reduce("sum", permute(tensor, axes), summed);
  }

  Tensor tensor;
  std::string letters;
};

Term contract(const Term& a, const Term& b, const std::string& needed) {
  std::string batch, rows, depth, columns;
  const auto is_needed = [&](char letter) { return needed.find(letter) != std::string::npos; };
  for (const char letter : a.letters) {
    if (b.has(letter) || is_needed(letter))
      (!b.has(letter) ? rows : is_needed(letter) ? batch : depth) += letter;
  }
  for (const char letter : b.letters) {
    if (!a.has(letter) && is_needed(letter)) columns += letter;
  }
  const Tensor left = a.arranged(batch + rows + depth), right = b.arranged(batch + depth + columns);
  const auto lead = static_cast<int>(batch.size()), left_end = lead + static_cast<int>(rows.size()),
             right_start = lead + static_cast<int>(depth.size());
  const Shape row_sizes = left.sizes(lead, left_end), column_sizes = right.sizes(right_start, right.rank()),
              depth_sizes = broadcast(left.sizes(left_end, left.rank()), right.sizes(lead, right_start));
  const auto matrices = [&](const Tensor& x, const Shape& first, const Shape& second) {
    const Shape leading = x.sizes(0, lead);
    return reshape(expand(x, joined(joined(leading, first), second)),
                   joined(leading, {product(first), product(second)}));
  };
  const Tensor sums =
      cast(matmul(matrices(left, row_sizes, depth_sizes), matrices(right, depth_sizes, column_sizes)),
           left.dtype());
  return {reshape(sums, joined(joined(sums.sizes(0, lead), row_sizes), column_sizes)),
          batch + rows + columns};
}

Results einsum(const Call& call) {
  std::string equation = call->word("equation", "");
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const size_t arrow = equation.find("->");
  std::vector<Term> terms;
  std::string all;
  std::istringstream left(equation.substr(0, arrow) + ',');
  for (std::string text; std::getline(left, text, ',');) {
    terms.emplace_back(call[terms.size()], text);
    all += Term::spell(text, call[terms.size() - 1].rank());
  }
  int widest = 0;
  for (const char letter : all) widest = letter < ' ' ? std::max<int>(widest, letter) : widest;
  std::string result = arrow != std::string::npos ? equation.substr(arrow + 2) : "...";
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::count(all.begin(), all.end(), letter) == 1) result += letter;
  }
  result = Term::spell(result, static_cast<int>(result.size()) - 3 + widest);
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].letters;
    terms[0] = contract(terms[0], terms[i], needed);
  }
  return terms[0].arranged(result);
}

const MappingTable products{
    {"MatMul", "", [](const Call& call) { return matmul(call[0], call[1]); }},
    {"Gemm", "alpha beta transA transB", gemm},
    {"Einsum", "equation", einsum},
    {"com.microsoft.FusedGemm", "alpha beta transA transB activation activation_alpha activation_beta",
     fused_gemm, objection_to_activation},
    {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB", fused_matmul},
};

}  // namespace
}  // namespace rekindle::onnx
