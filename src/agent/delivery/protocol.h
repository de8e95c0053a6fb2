#pragma once

#include <absl/container/flat_hash_map.h>

#include "agent/delivery/http_client.h"
#include "agent/delivery/shipment.h"

namespace cairn {

// Some rows of a shipment, for one request.
struct Load {
  const Shipment& shipment;
  std::span<const Shipment::Row> rows;
  uint64_t number = 0;  // Among the shipment's requests.
  const DeliveryOptions& options;
};

struct Payload {
  std::string body;
  size_t unpacked_bytes = 0;  // What a server holds against its limits.
};

// How one kind of server is spoken to.
struct Protocol {
  std::string_view name;
  std::string_view path;
  std::vector<std::string> headers;
  Payload (*encode)(const Load&);
  bool (*asks_for_retry)(int status);
  // What the server says of a failure, or of a request that it took only in part.
  std::string (*words_of)(const HttpAnswer&);
  bool (*is_partial)(const HttpAnswer&);
};

const Protocol& PyroscopeProtocol();
const Protocol& OtlpProtocol();

// Numbers the distinct entries of a table, in the order in which they come. Both protocols want the
// entry of number zero to be empty.
class EntryTable {
 public:
  EntryTable() { Of(""); }

  uint32_t Of(const std::string& entry) {
    const auto [found, added] = numbers_.try_emplace(entry, entries_.size());
    if (added) entries_.push_back(entry);
    return found->second;
  }
  const std::vector<std::string>& entries() const { return entries_; }

 private:
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  std::vector<std::string> entries_;
};

// A place's functions with their files and lines, innermost first, in valid UTF-8.
struct PlaceLine {
  std::string function;
  std::string file;
  uint32_t number = 0;
};
std::vector<PlaceLine> LinesOfPlace(const Profile& profile, Shipment::Place place);

// A process's labels and then the user's, which may replace them under either protocol's name.
std::map<std::string, std::string> LabelsFor(const Load& load, ProcessId process,
                                             ServerOptions::Kind kind);

std::string Gzipped(std::string_view bytes);

}  // namespace cairn
