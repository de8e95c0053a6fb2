#include <re2/re2.h>

#include "formats/input.h"
#include "formats/perf/header.h"
#include "formats/text_input.h"

namespace cairn::perf {
namespace {

using Storage = TracepointField::Storage;

// The text is the file's, so libtraceevent, which trusts its input, does not get to see it.
void AddField(const std::string& line, std::vector<TracepointField>& fields) {
  constexpr uint32_t kMostElements = 16;
  static const RE2 kField(
      R"(field:(.*?)(\w+)(?:\[(.*)\])?;\s*offset:(\d{1,5});\s*size:(\d{1,5});(?:\s*signed:(\d))?)");
  static const RE2 kText(R"((?:__\w+_loc )?(?:const )?char(?:\[\])? )");
  std::string type;
  std::string length;
  std::string is_signed;
  TracepointField field;
  if (!RE2::PartialMatch(line, kField, &type, &field.name, &length, &field.offset, &field.size,
                         &is_signed) ||
      field.name.starts_with("common_")) {
    return;
  }
  field.is_signed = is_signed == "1";
  field.is_address = type.find('*') != std::string::npos || IsAddressName(field.name);
  const bool is_text = RE2::FullMatch(type, kText);
  if (type.starts_with("__data_loc") || type.starts_with("__rel_loc")) {
    field.storage = type.starts_with("__rel_loc") ? Storage::kRelativeText : Storage::kText;
    if (is_text) fields.push_back(field);
  } else if (length.empty()) {
    if (field.size <= sizeof(uint64_t)) fields.push_back(field);
  } else if (is_text) {
    field.storage = Storage::kInlineText;
    fields.push_back(field);
  } else if (uint32_t count = 0;
             RE2::FullMatch(length, "([1-9][0-9]?)", &count) && count <= kMostElements) {
    field.size /= count;
    for (uint32_t index = 0; index < count; ++index, field.offset += field.size) {
      fields.emplace_back(field).name += std::to_string(index);
    }
  }
}

void AddFormats(ByteReader& in, std::string_view system,
                std::map<uint64_t, TracepointFormat>& all) {
  static const RE2 kStart(R"(^name: (\S+)\nID: (\d+)\n)");
  for (auto count = in.Read<uint32_t>(); count > 0; --count) {
    const std::string text(AsText(in.Take(in.Read<uint64_t>())));
    std::string name;
    uint64_t id = 0;
    if (!RE2::PartialMatch(text, kStart, &name, &id)) continue;
    TracepointFormat& format = all[id] = {fmt::format("{:.256}:{}", system, name)};
    TextLines lines(AsBytes(text));
    for (auto line = lines.Next(); line && format.fields.size() < kMaxEventFields;
         line = lines.Next()) {
      if (line->starts_with("field:")) AddField(std::string(*line), format.fields);
    }
  }
}

}  // namespace

std::map<uint64_t, TracepointFormat> ReadTracingData(ByteReader in) {
  constexpr std::string_view kMagic = "\x17\x08\x44tracing";
  constexpr size_t kMachineBytes = 6;  // Byte order, the size of a long, and that of a page.
  if (AsText(in.Take(kMagic.size())) != kMagic) in.Reject("the tracepoints' formats are missing");
  in.CString();
  in.Take(kMachineBytes);
  for (int header = 0; header < 2; ++header) {
    in.CString();
    in.Take(in.Read<uint64_t>());
  }
  std::map<uint64_t, TracepointFormat> formats;
  AddFormats(in, "ftrace", formats);
  for (auto systems = in.Read<uint32_t>(); systems > 0; --systems) {
    const std::string_view system = in.CString();
    AddFormats(in, system, formats);
  }
  return formats;
}

}  // namespace cairn::perf
