#include "runtime/submission.h"

#include <cstring>

#include "base/fixed_vector.h"
#include "runtime/backlog.h"
#include "runtime/counters.h"
#include "runtime/ledger.h"
#include "runtime/recording.h"
#include "runtime/trace.h"

namespace rekindle {
namespace {

double budget_of(const driver::Capabilities& can) {
  return work_per_compute_unit.load(std::memory_order_relaxed) * can.compute_units;
}

double groups_of(driver::Grid grid) { return static_cast<double>(grid.x * grid.y * grid.z); }

void launch(Stream& stream, const Submission& job, driver::Grid grid, const driver::Arguments& arguments) {
  if (job.late) {
    stream.queue().hold(job.late, grid, arguments);
  } else if (trace::is_on.load(std::memory_order_relaxed)) {
    trace::add(stream, trace::Kind::kernel, concat("rekindle_", job.name),
               [&] { return driver::timed_launch(stream.queue(), *job.kernel, grid, arguments); });
  } else {
    stream.queue().launch(*job.kernel, grid, arguments);
  }
  if (job.ends_job) stream.queue().record(false);
  counters.launches.fetch_add(1, std::memory_order_relaxed);
  if (const driver::Capabilities& can = stream.device().capabilities(); can.queue_deadline) {
    constexpr double of_any_launch = 1.0 / 4096;
    const double work = job.work * groups_of(grid) / groups_of(job.grid);
    stream.throttle().pace(stream.queue(), work / budget_of(can) + of_any_launch);
  }
}

void launch_pieces(Stream& stream, const Submission& job, driver::Arguments arguments) {
  const auto* start = static_cast<const char*>(arguments.parameters);
  std::vector<char> parameters(start, start + arguments.parameter_bytes);
  arguments.parameters = parameters.data();
  const driver::Grid &grid = job.grid, &piece = job.piece;
  for (int64_t z = 0; z < grid.z; z += piece.z) {
    for (int64_t y = 0; y < grid.y; y += piece.y) {
      for (int64_t x = 0; x < grid.x; x += piece.x) {
        char* place = parameters.data();
        for (const int64_t first : {x, y, z}) {
          std::memcpy(place, &first, job.index_bytes);
          place += job.index_bytes;
        }
        launch(stream, job,
               {std::min(piece.x, grid.x - x), std::min(piece.y, grid.y - y), std::min(piece.z, grid.z - z)},
               arguments);
      }
    }
  }
}

}  // namespace

void Submission::send(Stream& stream, driver::Arguments arguments) const {
  if (Recording* recording = stream.recording()) return recording->add(*this, arguments, {});
  Ledger& ledger = Ledger::current();
  if (!ImmediateLaunches::are_on()) arguments.sender = &ledger;
  FixedVector<driver::Location, driver::max_launch_buffers> buffers;
  if (fault_buffer >= 0) {
    buffers.append(arguments.buffers, arguments.buffers + arguments.buffer_count);
    buffers[fault_buffer] = ledger.fault_record(stream);
    arguments.buffers = buffers.begin();
  }
  if (piece.x == grid.x && piece.y == grid.y && piece.z == grid.z) {
    launch(stream, *this, grid, arguments);
  } else {
    launch_pieces(stream, *this, arguments);
  }
  add_backlog(stream, elements);
  if (fault_buffer >= 0) ledger.expect_fault(stream);
}

bool is_too_long(const driver::Capabilities& can, double work) {
  return can.watchdog && work > budget_of(can);
}

driver::Grid piece_of(const driver::Capabilities& can, driver::Grid grid, double work) {
  if (!is_too_long(can, work)) return grid;
  const double share = groups_of(grid) * budget_of(can) / work;
  const int64_t groups = std::max(static_cast<int64_t>(share), int64_t{4} * can.compute_units);
  const int64_t x = std::min(grid.x, groups), y = std::min(grid.y, groups / x);
  return {x, y, std::min(grid.z, groups / (x * y))};
}

}  // namespace rekindle
