#include "formats/pprof/message.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "formats/pprof/reader.h"

namespace cairn {
namespace pprof {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr uint32_t kLastField = 15;

pbf_reader ReaderOf(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

std::string_view TakeBytes(pbf_reader& in) {
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

Numbers ReadNumbers(std::string_view bytes) {
  Numbers numbers{};
  for (pbf_reader in = ReaderOf(bytes); in.next();) {
    if (in.wire_type() == Wire::varint && in.tag() < numbers.size()) {
      const uint32_t field = in.tag();
      numbers[field] = in.get_uint64();
    } else {
      in.skip();
    }
  }
  return numbers;
}

Location ReadLocation(std::string_view bytes, const Numbers& numbers) {
  Location location{numbers[kLocationMapping], numbers[kLocationAddress]};
  for (pbf_reader in = ReaderOf(bytes); in.next(kLocationLine, Wire::length_delimited);) {
    const Numbers line = ReadNumbers(TakeBytes(in));
    location.lines.emplace_back(line[kLineFunction], line[kLineNumber]);
  }
  return location;
}

void ReadRepeated(pbf_reader& in, std::vector<uint64_t>& numbers) {
  if (in.wire_type() == Wire::varint) {
    numbers.push_back(in.get_uint64());
  } else if (in.wire_type() == Wire::length_delimited) {
    for (const uint64_t number : in.get_packed_uint64()) numbers.push_back(number);
  } else {
    in.skip();
  }
}

void AddPart(uint32_t field, std::string_view bytes, Message& message) {
  if (field == kString) return message.strings.push_back(bytes);
  if (field == kSample) return message.samples.push_back(bytes);
  if (field > kFunction && field != kPeriodType) return;
  const Numbers numbers = ReadNumbers(bytes);
  if (field == kSampleType) message.sample_types.push_back(numbers);
  if (field == kPeriodType) message.period_type = numbers;
  if (field == kFunction) message.functions[numbers[kId]] = numbers;
  if (field == kLocation) message.locations[numbers[kId]] = ReadLocation(bytes, numbers);
  if (field == kMapping && message.mappings.empty()) message.main_mapping = numbers[kId];
  if (field == kMapping) message.mappings[numbers[kId]] = numbers;
}

}  // namespace

Message::Message(Bytes bytes) : whole(AsText(bytes)) {
  constexpr size_t kMaxParts = 50'000'000;
  size_t offset = 0;
  bool in_part = false;
  try {
    pbf_reader in = ReaderOf(whole);
    for (size_t parts = 0; in.next(); offset = whole.size() - in.length()) {
      if (++parts > kMaxParts) Fail("it has more than the limit of {} parts", kMaxParts);
      const uint32_t field = in.tag();
      unknown_fields += field > kLastField ? 1 : 0;
      if (in.wire_type() == Wire::length_delimited) {
        const std::string_view part = TakeBytes(in);
        in_part = true;
        AddPart(field, part, *this);
        in_part = false;
      } else if (in.wire_type() == Wire::varint && (field == kDurationNanos || field == kPeriod)) {
        (field == kPeriod ? period : duration) = in.get_uint64();
      } else if (in.wire_type() == Wire::varint && field == kTimeNanos) {
        date = in.get_uint64();
      } else if (in.wire_type() == Wire::varint && field == kDefaultSampleType) {
        default_type = in.get_uint64();
      } else {
        in.skip();
      }
    }
  } catch (const protozero::exception& error) {
    cut_short =
        !in_part && dynamic_cast<const protozero::end_of_buffer_exception*>(&error) != nullptr;
    if (!cut_short) Fail("the field at offset {} is no protobuf: {}", offset, error.what());
  }
}

std::string_view Message::String(uint64_t index) const {
  return index < strings.size() ? strings[index] : std::string_view();
}

void Message::ReadSample(size_t index, Sample& sample) const {
  sample.locations.clear();
  sample.values.clear();
  sample.labels.clear();
  try {
    for (pbf_reader in = ReaderOf(samples[index]); in.next();) {
      if (in.tag() == kSampleLocations || in.tag() == kSampleValues) {
        ReadRepeated(in, in.tag() == kSampleValues ? sample.values : sample.locations);
      } else if (in.tag() == kSampleLabel && in.wire_type() == Wire::length_delimited) {
        sample.labels.push_back(ReadNumbers(TakeBytes(in)));
      } else {
        in.skip();
      }
    }
  } catch (const protozero::exception& error) {
    Fail("the sample at offset {} is no protobuf: {}", OffsetOf(samples[index]), error.what());
  }
}

}  // namespace pprof

// The format has no magic number: its first fields must be its own, and one a type or a sample.
bool IsPprof(Bytes start) {
  constexpr int kEnough = 16;
  constexpr uint32_t kNumberFields =
      1 << 7 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 12 | 1 << 13 | 1 << 14;
  bool typical = false;
  try {
    protozero::pbf_reader in = pprof::ReaderOf(AsText(start));
    for (int count = 0; count < kEnough && in.next(); ++count) {
      const uint32_t field = in.tag();
      if (field > pprof::kLastField) return typical;
      if (in.wire_type() == pprof::Wire::varint && (kNumberFields >> field & 1) != 0) {
        in.skip();
        continue;
      }
      if (in.wire_type() != pprof::Wire::length_delimited) return false;
      const std::string_view part = pprof::TakeBytes(in);
      if (field == pprof::kString) {
        typical |= part.empty();
      } else if (field == pprof::kSampleType || field == pprof::kPeriodType) {
        typical |= part.starts_with('\x08');
      } else if (field <= pprof::kFunction) {
        typical |= part.starts_with("\x08\x01");
      }
    }
  } catch (const protozero::exception&) {
    return typical;
  }
  return typical;
}

}  // namespace cairn
