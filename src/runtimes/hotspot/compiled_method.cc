#include "runtimes/hotspot/compiled_method.h"

#include <algorithm>

#include "base/error.h"
#include "runtimes/hotspot/frame_depth.h"
#include "runtimes/hotspot/number_stream.h"

namespace cairn::hotspot {

CompiledMethod::CompiledMethod(const cairn_hotspot_frame& frame, const cairn_hotspot_layout& layout,
                               const VmStructs& structs, const Remote& remote, uint32_t version)
    : version_(version) {
  const uint64_t blob = frame.subject;
  const uint64_t method_field = structs.FirstOf({"nmethod::_method", "CompiledMethod::_method"});
  // Returns what must not change while the rest is read.
  std::vector<uint8_t> block;
  const auto read_header = [&] {
    block = remote.Copy(blob - layout.block_bytes, layout.block_bytes + layout.nmethod_bytes);
    const Bytes header = Bytes(block).subspan(layout.block_bytes);
    if (FieldAt<uint8_t>(block, layout.block_is_used) == 0 ||
        FieldAt<uint32_t>(header, layout.nmethod_id) != frame.detail) {
      Fail("a compiled method was freed before it could be read");
    }
    return layout.has_short_places != 0 ? FieldAt(header, structs["nmethod::_immutable_data"]) : 0;
  };
  const uint64_t tables = read_header();
  const Bytes header = Bytes(block).subspan(layout.block_bytes);
  method_ = FieldAt(header, method_field);
  frame_bytes_ = FieldAt<int32_t>(header, layout.blob_frame_words) * int64_t{sizeof blob};
  is_wrapper_ = FieldAt<uint8_t>(header, layout.nmethod_tier) == 0;
  if (layout.has_short_places != 0) {
    code_start_ = blob + FieldAt<uint32_t>(header, layout.blob_code);
    entry_ = code_start_ + FieldAt<uint16_t>(header, layout.nmethod_entry);
  } else {
    code_start_ = FieldAt(header, layout.blob_code);
    entry_ = FieldAt(header, layout.nmethod_entry);
  }
  if (!is_wrapper_) {
    const uint64_t code_end = blob + FieldAt<uint32_t>(header, structs["CodeBlob::_data_offset"]);
    code_ = remote.Copy(code_start_, code_end - code_start_);
    segments_.push_back({.range = {ModuleAddress(code_start_), ModuleAddress(code_end)},
                         .bytes = code_,
                         .executable = true});
    ReadTables(blob, header, structs, remote);
  }
  if (read_header() != tables) Fail("a compiled method was freed as it was read");
}

void CompiledMethod::ReadTables(uint64_t blob, Bytes header, const VmStructs& structs,
                                const Remote& remote) {
  const auto number = [&](std::string_view field) {
    return FieldAt<uint32_t>(header, structs[field]);
  };
  const auto copy = [&](uint64_t start, uint64_t end) { return remote.Copy(start, end - start); };
  std::vector<uint8_t> places;
  if (structs.Has("nmethod::_immutable_data")) {
    const uint64_t fixed = FieldAt(header, structs["nmethod::_immutable_data"]);
    const uint64_t scopes = fixed + number("nmethod::_scopes_data_offset");
    places = copy(fixed + number("nmethod::_scopes_pcs_offset"), scopes);
    scopes_ = copy(scopes, fixed + number("nmethod::_immutable_data_size"));
    const uint64_t changing = FieldAt(header, structs["CodeBlob::_mutable_data"]);
    metadata_ = copy(changing + number("CodeBlob::_relocation_size"),
                     changing + number("CodeBlob::_mutable_data_size"));
  } else {
    const uint64_t scopes = FieldAt(header, structs["CompiledMethod::_scopes_data_begin"]);
    const uint64_t first_place = blob + number("nmethod::_scopes_pcs_offset");
    metadata_ = copy(blob + number("nmethod::_metadata_offset"), scopes);
    scopes_ = copy(scopes, first_place);
    places = copy(first_place, blob + number("nmethod::_dependencies_offset"));
  }
  const uint64_t stride = std::max<uint64_t>(structs["PcDesc"], 1);
  const uint64_t code_field = structs["PcDesc::_pc_offset"];
  const uint64_t scope_field = structs["PcDesc::_scope_decode_offset"];
  for (uint64_t at = 0; at + stride <= places.size(); at += stride) {
    const Place place{FieldAt<uint32_t>(places, at + code_field),
                      FieldAt<uint32_t>(places, at + scope_field)};
    if (place.scope_offset != 0) places_.push_back(place);
  }
}

auto CompiledMethod::FirstPlaceFrom(uint64_t address) const -> std::vector<Place>::const_iterator {
  return std::ranges::lower_bound(places_, address - code_start_, {}, &Place::code_offset);
}

bool CompiledMethod::HasPlaceAt(uint64_t address) const {
  const auto place = FirstPlaceFrom(address);
  return place != places_.end() && place->code_offset == address - code_start_;
}

bool CompiledMethod::Confirms(const cairn_hotspot_frame& frame, bool is_exact) const {
  if (frame.shape == CAIRN_HOTSPOT_UNKNOWN) return true;  // Nothing was presumed.
  if (is_wrapper_ || (is_exact ? frame.position <= entry_ : HasPlaceAt(frame.position)))
    return true;
  const int64_t presumed = frame.shape == CAIRN_HOTSPOT_BARE     ? 8
                           : frame.shape == CAIRN_HOTSPOT_PUSHED ? 16
                                                                 : frame_bytes_;
  return presumed == FrameBytesAt(*this, ModuleAddress(frame.position), frame_bytes_,
                                  [&](ModuleAddress after) { return HasPlaceAt(after.value); });
}

std::vector<CompiledMethod::Scope> CompiledMethod::ScopesAt(const cairn_hotspot_frame& frame,
                                                            bool is_exact) const {
  const auto place = FirstPlaceFrom(frame.position + (is_exact ? 1 : 0));
  const bool is_in_body = frame.shape == CAIRN_HOTSPOT_FULL || frame.shape == CAIRN_HOTSPOT_UNKNOWN;
  if (place == places_.end() || !is_in_body) return {{method_}};
  std::vector<Scope> scopes;
  // A caller's scope is always written before its callee's.
  for (uint64_t offset = place->scope_offset, limit = scopes_.size(); offset != 0;) {
    if (offset >= limit) Fail("a compiled method's scopes are damaged");
    NumberStream in(Bytes(scopes_).subspan(offset), version_);
    limit = std::exchange(offset, in.Unsigned());
    const uint64_t method = FieldAt(metadata_, uint64_t{in.Unsigned() - 1} * sizeof method);
    scopes.push_back({method, static_cast<int32_t>(in.Unsigned() - 1)});
  }
  return scopes;
}

}  // namespace cairn::hotspot
