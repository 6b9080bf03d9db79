#include "ops/packed/matrix.h"

#include <numeric>

namespace rekindle::ops {
namespace {

constexpr int64_t unit = 32, nested_group = 256, most_weights = int64_t{1} << 40;

bool is_scale(const View& view) { return is_floating(view.dtype) && computed_as(view.dtype) == Dtype::f32; }

}  // namespace

const PackedFormat& packed_format(std::string_view name) {
  std::string known;
  for (const PackedFormat& format : packed_formats::table) {
    if (format.name == name) return format;
  }
  for (const PackedFormat& format : packed_formats::table) known += concat(" ", format.name);
  fail(ErrorKind::value, "no packed format is named '", name, "'. There are:", known);
}

PackedMatrix::PackedMatrix(const PackedFormat& format, int64_t rows, int64_t columns, const View& data,
                           const Scales& scales, int64_t group)
    : format_(format),
      rows_(rows),
      columns_(columns),
      group_(group),
      bytes_(View::contiguous(data.address, Dtype::u8, {data.count() * size_of(data.dtype)})),
      scales_(scales) {
  require(rows >= 0 && columns >= 0 && columns < 1 << 30 && rows <= most_weights / std::max(columns, unit),
          "a packed matrix cannot have ", rows, " rows of ", columns, " weights");
  require(!format.has_whole_blocks || !is_ragged(), "a row of ", columns, " weights is no whole number of ",
          format.name, " blocks, which hold ", format.block_size);
  require(data.is_contiguous(), "packed weights must be contiguous, but their strides are ", data.strides);
  const int64_t weights = round_up(rows, format.interleaved_rows) * columns;
  const int64_t needed = ceil_div(weights * format.block_bytes, format.block_size);
  require(bytes_.count() == round_up(needed, size_of(data.dtype)), rows, " rows of ", columns, " weights in ",
          format.name, " take ", needed, " bytes, but ", bytes_.count(), " were given");
  require(format.scaling != Scaling::none || scales.empty(), format.name, " holds its own scales");
  const bool is_whole_row = format.scaling == Scaling::by_row && group == columns;
  require(scales.empty() || is_whole_row ||
              (group >= unit && group <= 1 << 30 && group == ceil_power_of_two(group)),
          "a scale must serve a power of two of weights, from 32 on, and not ", group);
  if (format.scaling == Scaling::flat) check_flat_scales();
  if (format.scaling == Scaling::by_row) check_row_scales();
}

void PackedMatrix::check_flat_scales() const {
  require(scales_.size() == 1 || scales_.size() == 4, format_.name, " takes one tensor of scales, or four");
  const int64_t groups = ceil_div(rows_ * columns_, group_);
  const Dims counts{groups, nested_group, ceil_div(groups, nested_group), 1};
  for (int i = 0; i < scales_.size(); ++i) {
    const View& view = scales_[i];
    const bool suits = scales_.size() == 1 ? is_scale(view) : view.dtype == (i == 0 ? Dtype::u8 : Dtype::f32);
    require(suits && view.is_contiguous() && view.count() == counts[i], "the scales of ", rows_, " by ",
            columns_, " weights in groups of ", group_, " cannot be ", view.dtype, " of shape ", view.sizes);
  }
}

void PackedMatrix::check_row_scales() const {
  require(scales_.size() <= 2, format_.name, " takes only scales and offsets");
  for (const View& view : scales_) {
    const Dims shape{rows_, ceil_div(columns_, std::max<int64_t>(group_, 1))};
    require(is_scale(view) && view.sizes == shape, "expected scales of shape ", shape, ", but got ",
            view.dtype, " of shape ", view.sizes);
  }
}

int PackedMatrix::alignment() const {
  const int of_blocks = std::gcd(format_.block_bytes, 16);
  return !is_ragged() && bytes_.address % std::max(of_blocks, 4) == 0 ? of_blocks : 1;
}

uint64_t PackedMatrix::kind() const {
  const uint64_t place = &format_ - packed_formats::table;
  return place << 16 | alignment() << 8 | scales_.size() << 1 | (is_ragged() ? 1 : 0);
}

void PackedMatrix::declare(Launch& launch) const {
  launch.define_text("PACKED_DECODER", format_.decoder)
      .define("PACKED_INTERLEAVED", format_.interleaved_rows);
  launch.define("PACKED_BLOCK_SIZE", format_.block_size).define("PACKED_BLOCK_BYTES", format_.block_bytes);
  launch.define("PACKED_LEVELS", format_.level_count).type("LEVEL", format_.level_dtype);
  launch.define_text("PACKED_LEVEL", format_.level != nullptr ? format_.level : "0");
  launch.define("PACKED_ALIGNMENT", alignment()).define("PACKED_RAGGED", is_ragged());
  launch.define("PACKED_SCALES", scales_.size()).define("PACKED_FLAT", format_.scaling == Scaling::flat);
  launch.read_only("packed", bytes_).index("packed_last", bytes_.count() - 1);
  launch.index("packed_rows", rows_).index("packed_columns", columns_);
  launch.index("packed_row_blocks", columns_ / format_.block_size);
  if (is_ragged()) launch.index("packed_count", rows_ * columns_);  // it may need a wide index
  if (scales_.empty()) return;
  launch.read_only("scales", scales_[0]).scalar("group_bits", Dtype::i32, ceil_log2(group_));
  if (format_.scaling == Scaling::by_row) launch.indices("scale_strides", scales_[0].strides);
  if (scales_.size() == 2)
    launch.read_only("offsets", scales_[1]).indices("offset_strides", scales_[1].strides);
  if (scales_.size() == 4) {
    launch.read_only("scale_levels", scales_[1]).read_only("outer_scales", scales_[2]);
    launch.read_only("scale_offset", scales_[3]);
  }
}

}  // namespace rekindle::ops
