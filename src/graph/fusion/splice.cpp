#include "graph/fusion/splice.h"

#include <numeric>

namespace rekindle::graph {
namespace {

using Kind = Instruction::Kind;

// Which point of a producer wrote the element that each point of a consumer reads. A reshape in between is
// undone by splitting the consumer's dimensions until each runs along one of the producer's.
class Correspondence {
 public:
  // The store varies along the first `rank` dimensions of the producer's space. The others stay its own, or
  // are those that the consumer has after the dimensions of `read`.
  static std::optional<Correspondence> between(const Dims& written, int rank, const Access& store,
                                               const Dims& read, const Access& load) {
    if (store.is_indexed() || load.is_indexed()) return std::nullopt;
    Correspondence found(written, rank, store.strides);
    found.followed_ = read.size();
    for (int d = 0; d < read.size(); ++d) {
      if (!found.follow(d, read[d], 1, load.strides[d])) return std::nullopt;
    }
    if (!found.start_at(load.offset - store.offset)) return std::nullopt;
    return found;
  }

  // Moves the consumer into the split space, with the producer's own dimensions at the end.
  void refine(Group& consumer) const {
    consumer.for_each_access([&](Access& access) { access = of_consumer(access); });
    consumer.space = {};
    for (const Piece& piece : pieces_) consumer.space.push_back(piece.size);
    consumer.kept = static_cast<int>(std::count_if(
        pieces_.begin(), pieces_.end(), [&](const Piece& piece) { return piece.from < consumer.kept; }));
    consumer.space.append(sizes_.begin() + rank_, sizes_.end());
  }

  Access of_consumer(const Access& access) const {
    Access moved{access.buffer, access.dtype, access.offset, {}, access.reach};
    for (const Piece& piece : pieces_) moved.strides.push_back(access.strides[piece.from] * piece.from_step);
    moved.strides.append(access.strides.begin() + followed_, access.strides.end());
    while (moved.strides.size() < pieces_.size() + sizes_.size() - rank_) moved.strides.push_back(0);
    return moved;
  }

  Access of_producer(const Access& access) const {
    Access moved{access.buffer, access.dtype, access.offset, {}, access.reach};
    for (int d = 0; d < rank_; ++d) moved.offset += start_[d] * access.strides[d];
    for (const Piece& piece : pieces_)
      moved.strides.push_back(piece.to < 0 ? 0 : access.strides[piece.to] * piece.to_step);
    moved.strides.append(access.strides.begin() + rank_, access.strides.end());
    return moved;
  }

 private:
  // A dimension of the split space, and how it moves through one of the consumer's and of the producer's.
  struct Piece {
    int64_t size;
    int from;
    int64_t from_step;
    int to;  // negative in a broadcast
    int64_t to_step;
  };

  Correspondence(const Dims& sizes, int rank, const Dims& strides)
      : sizes_(sizes), strides_(strides), start_(Dims::filled(rank, 0)), rank_(rank) {}

  // The producer's dimension with the largest stride that is at most `distance`, or -1.
  int dimension_for(int64_t distance) const {
    int best = -1;
    for (int d = 0; d < rank_; ++d) {
      if (strides_[d] > 0 && strides_[d] <= distance && (best < 0 || strides_[d] > strides_[best])) best = d;
    }
    return best;
  }

  bool follow(int from, int64_t size, int64_t from_step, int64_t stride) {
    Piece piece{size, from, from_step, dimension_for(stride), 0};
    if (stride != 0) {
      if (piece.to < 0 || stride % strides_[piece.to] != 0) return false;
      piece.to_step = stride / strides_[piece.to];
      if (piece.to_step * (size - 1) >= sizes_[piece.to]) {
        piece.size = sizes_[piece.to] / piece.to_step;
        if (piece.size < 2 || size % piece.size != 0 ||
            !follow(from, size / piece.size, from_step * piece.size, stride * piece.size))
          return false;
      }
    }
    if (pieces_.size() + sizes_.size() - rank_ == max_rank) return false;
    pieces_.push_back(piece);
    return true;
  }

  // False if any coordinate would leave the producer's space.
  bool start_at(int64_t offset) {
    for (int d = dimension_for(offset); d >= 0; d = dimension_for(offset)) {
      start_[d] = offset / strides_[d];
      offset %= strides_[d];
    }
    Dims last = start_;
    for (const Piece& piece : pieces_) {
      if (piece.to >= 0) last[piece.to] += piece.to_step * (piece.size - 1);
    }
    return offset == 0 && std::equal(last.begin(), last.end(), sizes_.begin(), std::less<>());
  }

  Dims sizes_, strides_, start_;
  int rank_, followed_ = 0;
  FixedVector<Piece, max_rank> pieces_;
};

// Appends code to a group, and returns each instruction's new place. `stand_in` may give one for a load.
template <class StandIn>
std::vector<int> append(Group& group, const Group& from, const StandIn& stand_in) {
  std::vector<int> places;
  for (Instruction instruction : from.code) {
    for (int& operand : instruction.operands) operand = places[operand];
    const int given = instruction.kind == Kind::load ? stand_in(instruction.access) : -1;
    places.push_back(given >= 0 ? given : group.add(instruction));
  }
  for (const int node : from.nodes) {
    if (std::find(group.nodes.begin(), group.nodes.end(), node) == group.nodes.end())
      group.nodes.push_back(node);
  }
  return places;
}

// The producer's code and stores in the space of the refined consumer.
Group moved_into(const Group& consumer, Group producer, const Correspondence& correspondence) {
  producer.for_each_access([&](Access& access) { access = correspondence.of_producer(access); });
  producer.space = consumer.space;
  producer.kept = consumer.kept;
  producer.reduces = consumer.reduces;
  return producer;
}

}  // namespace

bool is_dense(const Dims& space, const Access& access) {
  std::vector<int> order(space.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return access.strides[a] < access.strides[b]; });
  int64_t reach = 1;
  for (const int d : order) {
    if (access.strides[d] != reach) return false;
    reach *= space[d];
  }
  return true;
}

std::optional<Group> side_by_side(const Group& first, const Group& second) {
  if (first.space != second.space || first.kept != second.kept || first.reduces != second.reduces)
    return std::nullopt;
  Group both = first;
  bool reads_elsewhere = false;
  const std::vector<int> places = append(both, second, [&](const Access& load) {
    for (const Store& store : first.stores) {
      if (store.access == load && !load.is_indexed()) return store.value;
      reads_elsewhere = reads_elsewhere || store.access.buffer == load.buffer;
    }
    return -1;
  });
  if (reads_elsewhere) return std::nullopt;
  for (const Store& store : second.stores) both.stores.push_back(store.renumbered(places));
  return both;
}

std::optional<Group> chained(const Group& producer, const Store& store, const Group& consumer,
                             const Access& load) {
  if (producer.reduces && consumer.reduces) return side_by_side(producer, consumer);
  if (producer.reduces && store.phase != of_outputs) return std::nullopt;
  const Dims written(producer.space.begin(), producer.space.begin() + producer.kept);
  if (product(written) != product(consumer.space) || !is_dense(consumer.space, load)) return std::nullopt;
  const auto found =
      Correspondence::between(producer.space, producer.kept, store.access, consumer.space, load);
  if (!found) return std::nullopt;
  Group refined = consumer;
  found->refine(refined);
  if (producer.reduces) {
    refined.reduces = true;
    for (Store& later : refined.stores) later.phase = of_outputs;
  }
  return side_by_side(moved_into(refined, producer, *found), refined);
}

std::optional<Group> in_two_passes(const Group& producer, const Store& store, Group consumer,
                                   const Access& load) {
  const std::vector<Access> loads = producer.loads();
  if (store.phase != of_outputs || consumer.reduces || producer.kept + 1 != producer.space.size() ||
      producer.space.back() > longest_row_for_two_passes || consumer.space.back() != producer.space.back() ||
      load.strides.back() != 0 ||
      std::any_of(loads.begin(), loads.end(), [](const Access& any) { return any.strides.back() > 1; }))
    return std::nullopt;
  const Dims rows(consumer.space.begin(), consumer.space.end() - 1);
  if (product(consumer.space) != product(producer.space) || !is_dense(rows, load)) return std::nullopt;
  const auto found = Correspondence::between(producer.space, producer.kept, store.access, rows, load);
  if (!found) return std::nullopt;
  found->refine(consumer);
  consumer.reduces = true;
  for (Store& own : consumer.stores) own.phase = of_second_pass;
  return side_by_side(moved_into(consumer, producer, *found), consumer);
}

std::optional<Group> recomputing(const Group& producer, const Store& store, const Group& consumer,
                                 const Access& load) {
  const auto found =
      Correspondence::between(producer.space, producer.space.size(), store.access, consumer.space, load);
  if (store.phase == of_outputs || !found) return std::nullopt;
  Group refined = consumer, slice = producer;
  found->refine(refined);
  slice.stores = {store};
  slice.drop_dead_code();
  Group both = moved_into(refined, slice, *found);
  const int value = both.stores[0].value;
  const Access replaced = found->of_consumer(load);
  const std::vector<int> places =
      append(both, refined, [&](const Access& access) { return access == replaced ? value : -1; });
  both.stores = refined.stores;
  for (Store& own : both.stores) own = own.renumbered(places);
  return both;
}

}  // namespace rekindle::graph
