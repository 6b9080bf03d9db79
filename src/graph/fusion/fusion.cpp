// Decides what shares a kernel. Each node in turn absorbs its producers. Then groups that read the same
// tensor join, reductions of rows take the work that uses their results, and products and convolutions take
// the group that follows them.
#include "graph/fusion/schedule.h"
#include "graph/fusion/splice.h"

namespace rekindle::graph {
namespace {

using Entry = Schedule::Entry;

// A launch takes 15 tensors. A reduction needs one itself, and the GEMM five.
constexpr int most_tensors = 14, most_epilogue_tensors = 10;
constexpr size_t cheap_instructions = 16;

Step step_of(Group group) {
  Step step;
  step.group = std::move(group);
  return step;
}

class Fuser {
 public:
  explicit Fuser(const Program& program)
      : program_(program),
        schedule_(program),
        pending_(program.views.size()),
        is_needed_(program.is_external) {
    for (const Node& node : program.nodes) {
      for_each_buffer_read(node, [&](int buffer) {
        ++pending_[buffer];
        if (!can_fuse(program, node)) is_needed_[buffer] = true;
      });
    }
  }

  std::vector<Step> run() {
    for (int node = 0; node < static_cast<int>(program_.nodes.size()); ++node) add(node);
    drop_dead_stores();
    for (Entry* entry : std::vector(schedule_.order())) {
      while (entry != nullptr && entry->group) entry = join_sibling(*entry);
    }
    for (Entry* entry : std::vector(schedule_.order())) {
      if (entry->group) follow_reduction(*entry);
    }
    for (Entry* entry : std::vector(schedule_.order())) {
      if (entry->node >= 0) take_epilogue(*entry);
    }
    std::vector<Step> steps;
    for (Entry* entry : schedule_.order()) {
      Step& step = steps.emplace_back(std::move(*entry));
      if (step.node >= 0 || !step.group || step.group->nodes.size() > 1) continue;
      step.node = step.group->nodes[0];  // eager mode has its kernel
      step.group.reset();
      step.list_buffers(program_);
    }
    return steps;
  }

 private:
  template <class Visit>
  void for_each_buffer_read(const Node& node, const Visit& visit) const {
    for (const Operand& input : node.inputs) {
      if (const int* value = std::get_if<int>(&input)) visit(program_.buffer_of(*value));
    }
  }

  void add(int node) {
    for_each_buffer_read(program_.nodes[node], [&](int buffer) { --pending_[buffer]; });
    Step step;
    step.group = group_of(program_, node);
    if (!step.group) step.node = node;
    for (Entry* entry = &schedule_.append(std::move(step)); entry != nullptr && entry->group;)
      entry = absorb_producer(*entry);
  }

  // Whether anything but these steps reads the buffer.
  bool is_read_elsewhere(int buffer, const Entry& first, const Entry& second) const {
    const std::vector<Entry*>& users = schedule_.users(buffer);
    return program_.is_external[buffer] || pending_[buffer] > 0 ||
           std::any_of(users.begin(), users.end(), [&](const Entry* user) {
             return user != &first && user != &second && Schedule::reads(*user, buffer);
           });
  }

  void drop_private_stores(Group& group, const Entry& first, const Entry& second) const {
    const auto is_private = [&](const Store& store) {
      return !is_read_elsewhere(store.access.buffer, first, second);
    };
    group.stores.erase(std::remove_if(group.stores.begin(), group.stores.end(), is_private),
                       group.stores.end());
    group.drop_dead_code();
  }

  // Null if the two cannot become `both`.
  Entry* merge(Entry& first, Entry& second, std::optional<Group> both) {
    const int position = both ? schedule_.meeting_place(first, second) : -1;
    if (!both || position < 0) return nullptr;
    drop_private_stores(*both, first, second);
    if (!both->is_feasible(most_tensors)) return nullptr;
    return &schedule_.replace({&first, &second}, step_of(std::move(*both)), position);
  }

  // Returns the grown step, or null.
  Entry* absorb_producer(Entry& consumer) {
    const Group& group = *consumer.group;
    for (const Access& load : group.loads()) {
      Entry* const producer = schedule_.last_writer(load.buffer, consumer);
      if (producer == nullptr || !producer->group) continue;
      const Group& source = *producer->group;
      const Store& store = source.store_to(load.buffer);
      if (Entry* both = merge(*producer, consumer, chained(source, store, group, load))) return both;
      if (!pays_to_recompute(*producer, store, consumer)) continue;
      if (auto longer = recomputing(source, store, group, load); longer && longer->is_feasible(most_tensors))
        return &schedule_.replace({&consumer}, step_of(std::move(*longer)), consumer.position);
    }
    return nullptr;
  }

  // It pays if the store may then go, unless several readers would each repeat much work.
  bool pays_to_recompute(const Entry& producer, const Store& store, const Entry& consumer) const {
    if (is_needed_[store.access.buffer]) return false;
    const std::vector<Instruction>& code = producer.group->code;
    const std::vector<bool> needed = producer.group->needed_for({store.value});
    size_t instructions = 0, whole_loads = 0;
    int64_t loaded_bytes = 0;  // for each element
    for (size_t i = 0; i < code.size(); ++i) {
      if (!needed[i]) continue;
      ++instructions;
      if (code[i].kind != Instruction::Kind::load) continue;
      const Entry* writer = schedule_.last_writer(code[i].access.buffer, consumer);
      if (writer != nullptr && writer->position >= producer.position) return false;  // it has changed since
      if (code[i].access.repeats()) continue;
      ++whole_loads;
      loaded_bytes += size_of(code[i].access.dtype);
    }
    // A reduction keeps its own loads, so these would only replace one store and one load.
    if (producer.group->reduces && loaded_bytes > 2 * size_of(store.access.dtype)) return false;
    return !is_read_elsewhere(store.access.buffer, producer, consumer) ||
           (whole_loads <= 1 && instructions <= cheap_instructions);
  }

  void drop_dead_stores() {
    const std::vector<Entry*> order = schedule_.order();
    for (auto at = order.rbegin(); at != order.rend(); ++at) {
      Entry& entry = **at;
      if (!entry.group) continue;
      Group group = *entry.group;
      drop_private_stores(group, entry, entry);
      if (group.stores.empty()) {
        schedule_.remove(entry);
      } else if (group.stores.size() < entry.group->stores.size()) {
        schedule_.replace({&entry}, step_of(std::move(group)), entry.position);
      }
    }
  }

  // Joins an earlier group that reads the same elements, so that memory delivers them once.
  Entry* join_sibling(Entry& entry) {
    for (const Access& load : entry.group->loads()) {
      if (load.repeats()) continue;
      for (Entry* other : schedule_.users(load.buffer)) {
        if (!other->group || other->position >= entry.position) continue;
        const std::vector<Access> theirs = other->group->loads();
        if (std::find(theirs.begin(), theirs.end(), load) == theirs.end()) continue;
        if (Entry* both = merge(*other, entry, side_by_side(*other->group, *entry.group))) return both;
      }
    }
    return nullptr;
  }

  void follow_reduction(Entry& consumer) {
    for (const Access& load : consumer.group->loads()) {
      Entry* const producer = load.repeats() ? schedule_.last_writer(load.buffer, consumer) : nullptr;
      if (producer == nullptr || !producer->group) continue;
      const Group& source = *producer->group;
      auto both = in_two_passes(source, source.store_to(load.buffer), *consumer.group, load);
      if (merge(*producer, consumer, std::move(both)) != nullptr) return;
    }
  }

  void take_epilogue(Entry& entry) {
    const Node& node = program_.nodes[entry.node];
    if (node.as<Node::Product>() == nullptr) return;
    const int sums = node.outputs[0];
    for (Entry* reader : schedule_.users(sums)) {
      if (reader->node >= 0 || !reader->group) continue;
      const auto overwrites = [&](int factor) { return Schedule::writes(*reader, factor); };
      const int position = schedule_.meeting_place(entry, *reader);
      if (position < 0 || std::any_of(entry.reads.begin(), entry.reads.end(), overwrites)) continue;
      if (auto step = with_epilogue(entry.node, *reader->group, is_read_elsewhere(sums, entry, *reader))) {
        schedule_.replace({&entry, reader}, std::move(*step), position);
        return;
      }
    }
  }

  std::optional<Step> with_epilogue(int node, Group group, bool keeps_sums) const {
    const int sums = program_.nodes[node].outputs[0];
    const View& view = program_.views[sums];
    const auto reads_sums = [&](const Instruction& instruction) { return instruction.access.buffer == sums; };
    const auto load = std::find_if(group.code.begin(), group.code.end(), reads_sums);
    if (group.reduces || group.index_rule() != nullptr ||
        std::any_of(load + 1, group.code.end(), reads_sums) || !is_dense(group.space, load->access) ||
        product(group.space) != view.span())
      return std::nullopt;
    Access& access = load->access;
    if (keeps_sums) group.stores.push_back({access, static_cast<int>(load - group.code.begin())});
    // Where the epilogue runs as a kernel of its own, it can then work in place.
    for (const Store& store : group.stores) {
      const bool is_alike = store.access.dtype == access.dtype && store.access.strides == access.strides;
      const std::vector<int>& inputs = program_.inputs;
      if (!keeps_sums && is_alike && program_.views[store.access.buffer].span() == view.span() &&
          std::find(inputs.begin(), inputs.end(), store.access.buffer) == inputs.end())
        access = store.access;
    }
    if (!group.is_feasible(most_epilogue_tensors)) return std::nullopt;
    Step step;
    step.node = node;
    step.sums = access.buffer;
    step.group = std::move(group);
    return step;
  }

  const Program& program_;
  Schedule schedule_;
  std::vector<int> pending_;     // for each buffer, its reads by the nodes that are still to come
  std::vector<bool> is_needed_;  // in memory, whatever is fused
};

}  // namespace

std::vector<Step> fuse(const Program& program) { return Fuser(program).run(); }

}  // namespace rekindle::graph
