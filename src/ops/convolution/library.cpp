// Puts a convolution into the vendor library's terms, and lets the tuner choose who does it.
#include "ops/convolution/methods.h"
#include "ops/copy/copy.h"
#include "ops/matmul/library_choice.h"
#include "ops/matmul/matrix_units.h"
#include "ops/matmul/product.h"
#include "ops/pointwise/pointwise.h"
#include "ops/reduce/reduce.h"
#include "vendor/convolutions.h"

namespace rekindle::ops {
namespace {

using vendor::ConvolutionPass;

// The candidates after own_kernel. The library's algorithm n is `numbered_algorithm + n`.
constexpr int suggested_algorithm = 1, as_product = 2, numbered_algorithm = 3;

Dims dense_strides(const Dims& sizes, bool channels_last) {
  if (!channels_last) return contiguous_strides(sizes);
  Dims order = sizes;
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Dims strides = contiguous_strides(order);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

bool is_dense(const View& view, bool channels_last) {
  const Dims strides = dense_strides(view.sizes, channels_last);
  for (int d = 0; d < view.rank(); ++d) {
    if (view.sizes[d] > 1 && view.strides[d] != strides[d]) return false;
  }
  return true;
}

// The order of the first image that shows one, so that a written image needs no copy.
bool prefers_channels_last(const ConvolutionJob& job) {
  const bool forward = job.pass == Pass::forward;
  for (const View* image : {forward ? &job.output : &job.input, forward ? &job.input : &job.output}) {
    const bool last = is_dense(*image, true);
    if (last != is_dense(*image, false)) return last;
  }
  return false;
}

// A transposed convolution's output padding can give sizes that no plain convolution has.
bool has_plain_shape(const ConvolutionJob& job) {
  const Convolution& how = job.convolution;
  for (int d = 0; d < how.stride.size(); ++d) {
    const int64_t room =
        job.input.sizes[2 + d] + 2 * how.padding[d] - how.dilation[d] * (job.weight.sizes[2 + d] - 1) - 1;
    if (room < 0 || job.output.sizes[2 + d] != room / how.stride[d] + 1) return false;
  }
  return true;
}

View& written_by(ConvolutionPass& pass) {
  if (pass.written == ConvolutionPass::output_is_written) return pass.output;
  return pass.written == ConvolutionPass::input_is_written ? pass.input : pass.weight;
}

// [batch, channels, pixels], for a dense image.
View flattened(const View& image) {
  const int64_t pixels = image.count() / (image.sizes[0] * image.sizes[1]);
  return {image.address,
          image.dtype,
          {image.sizes[0], image.sizes[1], pixels},
          {image.strides[0], image.strides[1], image.strides.back()}};
}

class LibraryConvolution {
 public:
  LibraryConvolution(Stream& stream, vendor::Convolutions& library, const ConvolutionJob& job,
                     const vendor::Flags& flags)
      : stream_(stream), library_(library), job_(job), benchmark_(flags.benchmark) {
    pass_.written = job.pass == Pass::forward          ? ConvolutionPass::output_is_written
                    : job.pass == Pass::backward_input ? ConvolutionPass::input_is_written
                                                       : ConvolutionPass::weight_is_written;
    pass_.output = job.output;
    pass_.input = job.input;
    pass_.weight = job.weight;
    pass_.channels_last = prefers_channels_last(job);
    pass_.stride = job.convolution.stride;
    pass_.padding = job.convolution.padding;
    pass_.dilation = job.convolution.dilation;
    pass_.groups = job.convolution.groups;
    pass_.tf32 = flags.tf32_convolutions && has_tf32(stream.device(), job.input.dtype);
    pass_.deterministic = flags.deterministic;
    if (job.input.rank() == 3) {
      for (View* view : {&pass_.output, &pass_.input, &pass_.weight}) *view = view->unsqueezed(2);
      pass_.stride.insert(0, 1);
      pass_.padding.insert(0, 0);
      pass_.dilation.insert(0, 1);
    }
  }

  // An algorithm's number means something only for one shape, so a benchmark's class has just that.
  ShapeClass shape_class() const {
    Key key;
    key.add(pass_.written).add(static_cast<uint64_t>(pass_.input.dtype)).add(pass_.groups);
    for (const bool flag : {pass_.channels_last, pass_.tf32, benchmark_, job_.bias.has_value(), is_product()})
      key.add(flag ? 1 : 0);
    for (const View* view : {&pass_.output, &pass_.input, &pass_.weight}) key.add(is_usable(*view) ? 1 : 0);
    for (const Dims* numbers : {&pass_.weight.sizes, &pass_.stride, &pass_.padding, &pass_.dilation}) {
      for (const int64_t number : *numbers) key.add(number);
    }
    if (!benchmark_) return {key, {pass_.input.count()}};
    for (const int64_t size : pass_.input.sizes) key.add(size);
    return {key, {}};
  }

  int standard() const {
    return pass_.groups > 1 && pass_.weight.sizes[1] == 1 ? own_kernel : suggested_algorithm;
  }

  Candidates candidates() const {
    Candidates all{standard()};
    const int64_t channels = std::min(pass_.weight.sizes[0] / pass_.groups, pass_.weight.sizes[1]);
    if (all[0] == own_kernel) {
      all.push_back(suggested_algorithm);
    } else if (channels < 32 || !uses_matrix_units(stream_.device(), pass_.input.dtype, pass_.tf32)) {
      all.push_back(own_kernel);
    }
    if (is_product()) all.push_back(as_product);
    if (!benchmark_) return all;
    attempt({ErrorKind::library}, [&] {
      ConvolutionPass dense = pass_;
      for (View* view : {&dense.output, &dense.input, &dense.weight})
        view->strides = dense_strides(view->sizes, pass_.channels_last);
      const auto algorithms = library_.algorithms(stream_, dense);
      for (int i = 1; i < algorithms.size(); ++i) all.push_back(numbered_algorithm + algorithms[i]);
    });
    return all;
  }

  void run(int candidate, Address destination) const {
    if (candidate == own_kernel) {
      ConvolutionJob job = job_;
      job.written().address = destination;
      return convolve_with_own_kernels(stream_, job);
    }
    ConvolutionPass pass = pass_;
    View& written = written_by(pass);
    written.address = destination;
    const View result = written;
    std::array<std::optional<Scratch>, 3> copies;
    auto* spare = copies.data();
    for (View* view : {&pass.output, &pass.input, &pass.weight})
      make_usable(*view, *spare++, view != &written);
    if (candidate == as_product) {
      multiply(pass);
    } else {
      const bool suggested = candidate == suggested_algorithm;
      library_.run(stream_, pass,
                   suggested ? vendor::Convolutions::first_algorithm : candidate - numbered_algorithm);
    }
    if (job_.bias) {
      static const Expression& add = expression("add");
      View bias = *job_.bias;
      while (bias.rank() < result.rank() - 1) bias = bias.unsqueezed(1);
      Pointwise(add, result.dtype).output(result).input(written).input(bias).scalar(1).run(stream_);
    } else if (written.address != result.address) {
      copy(stream_, result, written);
    }
  }

 private:
  bool is_usable(const View& view) const {
    return view.address % 16 == 0 && is_dense(view, pass_.channels_last);
  }

  void make_usable(View& view, std::optional<Scratch>& spare, bool is_read) const {
    const View given = view;
    view.strides = dense_strides(view.sizes, pass_.channels_last);
    if (is_usable(given)) return;
    view.address = spare.emplace(stream_, view.dtype, view.sizes).address;
    if (is_read) copy(stream_, view, given);
  }

  // One tap is a product for each image, which spares the library's transposes of a channels-first one.
  bool is_product() const {
    const int space = pass_.stride.size();
    const int64_t matrix = pass_.weight.sizes[0] * pass_.weight.sizes[1];
    if (pass_.channels_last || pass_.groups > 1 || pass_.weight.count() != matrix ||
        pass_.stride != Dims::filled(space, 1) || pass_.padding != Dims::filled(space, 0))
      return false;
    return job_.pass != Pass::backward_weight ||
           pass_.input.sizes[0] * matrix <= pass_.input.count() + pass_.output.count();
  }

  void multiply(const ConvolutionPass& pass) const {
    vendor::require_of_library(is_product(), "the convolution is not a product");
    const View input = flattened(pass.input), output = flattened(pass.output);
    const View weight = View::contiguous(pass.weight.address, input.dtype, {output.sizes[1], input.sizes[1]});
    const View weights = weight.expanded({input.sizes[0], output.sizes[1], input.sizes[1]});
    const auto product = [&](const View& out, const View& a, const View& b) {
      vendor::require_of_library(multiply_with_library(stream_, {out, a, b, std::nullopt, 1, 0}, pass.tf32),
                                 "there is no BLAS library");
    };
    if (job_.pass == Pass::forward) return product(output, weights, input);
    if (job_.pass == Pass::backward_input) return product(input, weights.transposed(1, 2), output);
    const Scratch for_each_image(stream_, weight.dtype, weights.sizes);
    product(for_each_image, output, input.transposed(1, 2));
    static const Reduction& sum = reduction("sum");
    reduce(stream_, sum, for_each_image, 1, {weight}, weight.dtype);
  }

  Stream& stream_;
  vendor::Convolutions& library_;
  const ConvolutionJob& job_;
  const bool benchmark_;
  ConvolutionPass pass_;
};

}  // namespace

// For matrix units, the library and our kernels would transpose every other image.
bool suits_channels_last(Stream& stream, Dtype dtype) {
  const Device& device = stream.device();
  if (has_matrix_units_for(device, dtype)) return true;
  const vendor::Flags flags = vendor::read_flags.load()();
  if (!flags.convolutions || !may_use_library(stream, Tuner::least_work) ||
      !uses_matrix_units(device, dtype, flags.tf32_convolutions && has_tf32(device, dtype)))
    return false;
  const vendor::Convolutions* const library = vendor::Convolutions::of(stream);
  return library != nullptr && library->takes(dtype);
}

bool convolve_with_library(Stream& stream, const ConvolutionJob& job) {
  const Dtype dtype = job.input.dtype;
  if (forced_method >= 0 || !may_use_library(stream, job.multiply_adds()) || !is_floating(dtype) ||
      job.weight.dtype != dtype || job.output.dtype != dtype || !has_plain_shape(job) ||
      std::max({job.input.count(), job.output.count(), job.weight.count()}) > INT32_MAX)
    return false;
  const vendor::Flags flags = vendor::read_flags.load()();
  vendor::Convolutions* const library = flags.convolutions ? vendor::Convolutions::of(stream) : nullptr;
  if (library == nullptr || !library->takes(dtype)) return false;
  const LibraryConvolution pass(stream, *library, job, flags);
  run_best(
      stream, vendor::Convolutions::report(stream), pass.shape_class(), job.written(), pass.standard(),
      [&] { return pass.candidates(); }, [&](int candidate, Address to) { pass.run(candidate, to); });
  return true;
}

}  // namespace rekindle::ops
