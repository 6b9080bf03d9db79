// A network with its constants folded and on a device. Several threads may use one.
#pragma once

#include "graph/instance.h"
#include "graph/shared_constants.h"

namespace rekindle::graph {

class Executable {
 public:
  // The network must have passed `lower`. Without `channels_last`, it takes the order that suits the device.
  Executable(Network network, Stream& stream, std::optional<bool> channels_last = std::nullopt,
             SharedConstants* shared = nullptr);

  Stream& home() const { return home_; }
  Device& device() const { return home_.device(); }
  std::shared_ptr<const Instance> instantiate(const Parameters& parameters) const;
  // Queues the work.
  void run(Stream& stream, const Instance& instance, Addresses inputs, const Addresses& outputs) const;

 private:
  void place_constants(const Folded& folded, SharedConstants* shared);

  Stream& home_;  // owns the constants' memory
  Network network_;
  std::set<std::shared_ptr<const Arena::Memory>> memories_;
  Addresses constants_;
};

// What the constants take on a device.
int64_t bytes_of_constants(const Folded& folded);

}  // namespace rekindle::graph
