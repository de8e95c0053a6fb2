cairn_stage(base LINKS fmt::fmt absl::btree absl::flat_hash_map absl::flat_hash_set
            absl::node_hash_set absl::function_ref absl::inlined_vector absl::strings absl::time
            nlohmann_json::nlohmann_json utf8cpp)
