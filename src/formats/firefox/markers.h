#pragma once

#include "formats/firefox/thread.h"

namespace cairn::firefox {

// Makes events of markers: a kind for each type that has a schema, and "Marker" for the rest.
class MarkerReader {
 public:
  MarkerReader(ProfileBuilder& builder, const TimeRange& range)
      : builder_(builder), range_(range) {}

  void AddSchemas(Value meta);
  // For fields that name a thread.
  void AddThread(uint32_t tid, ThreadId id) { threads_.emplace(tid, id); }
  void Read(const ThreadInput& input);

 private:
  struct Member {
    std::string_view key;
    std::string_view format;
  };
  struct Type {
    std::vector<Member> members;
    std::optional<KindId> kind;
  };
  struct Marker {
    std::string_view name;
    double start = 0;
    double end = 0;
    Value data;
  };

  std::pair<const Type&, KindId> TypeOf(std::string_view name);
  int64_t ValueOf(Value value, std::string_view format, const StringTable& strings);
  void Add(const Marker& marker, const ThreadInput& input);

  ProfileBuilder& builder_;
  const TimeRange& range_;
  std::map<std::string_view, Type> types_;
  absl::flat_hash_map<uint32_t, ThreadId> threads_;
};

}  // namespace cairn::firefox
