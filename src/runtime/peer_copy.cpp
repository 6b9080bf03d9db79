#include "runtime/peer_copy.h"

#include "runtime/device.h"
#include "runtime/pinned_pool.h"
#include "runtime/recording.h"
#include "runtime/trace.h"

namespace rekindle {
namespace {

// One piece goes up while the next comes down, so two are pinned at a time.
void copy_through_host(Stream& receiver, Address to, Stream& sender, Address from, int64_t bytes) {
  constexpr int64_t piece = 16 << 20;
  std::optional<Event> uploaded;
  for (int64_t done = 0; done < bytes; done += piece) {
    const int64_t size = std::min(piece, bytes - done);
    const std::shared_ptr<void> staging(pinned_pool().allocate(sender.device(), size),
                                        [](void* start) { pinned_pool().free(start); });
    sender.download(staging.get(), from + done, size);
    if (uploaded) uploaded->wait();
    receiver.start_upload(to + done, staging.get(), size);
    pinned_pool().record_use(staging.get(), receiver);
    uploaded.emplace(receiver, false);
  }
}

}  // namespace

void copy_between(Stream& receiver, Address to, Stream& sender, Address from, int64_t bytes) {
  if (bytes == 0) return;
  for (const Stream* stream : {&receiver, &sender}) Recording::refuse(*stream, "copies between devices");
  const driver::Location target = resolve(to, receiver.device().index());
  if (!sender.queue().reaches(*target.buffer)) return copy_through_host(receiver, to, sender, from, bytes);
  sender.wait_for(Event(receiver, false));
  trace::run(sender, trace::Kind::transfer, "Memcpy PtoP",
             [&] { sender.queue().copy(target, resolve(from, sender.device().index()), bytes); });
  receiver.wait_for(Event(sender, false));
}

}  // namespace rekindle
