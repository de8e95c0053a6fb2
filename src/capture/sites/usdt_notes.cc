#include "capture/sites/usdt_notes.h"

#include <absl/strings/ascii.h>
#include <elf.h>
#include <re2/re2.h>

#include <bit>

#include "binary/elf_symbols.h"
#include "unwind/architecture.h"

namespace cairn {
namespace {

// It takes the names of a register's lower parts too.
std::optional<uint8_t> RegisterNamed(const std::string& name, const ElfImage& image) {
  const auto names = ArchitectureOf(image.machine())->register_names;
  std::string core;
  std::string whole = name;
  if (RE2::FullMatch(name, R"(w(\d+))", &core)) {
    whole = "x" + core;
  } else if (RE2::FullMatch(name, R"((r\d+)[dwb])", &core)) {
    whole = core;
  } else if (RE2::FullMatch(name, "e?([a-d])[xl]", &core)) {
    whole = "r" + core + "x";
  } else if (image.machine() == Machine::kAmd64 &&
             RE2::FullMatch(name, "e?(si|di|bp|sp)l?", &core)) {
    whole = "r" + core;
  }
  const auto found = std::ranges::find(names, whole);
  return found != names.end() ? std::optional<uint8_t>(found - names.begin()) : std::nullopt;
}

class OperandParser {
 public:
  OperandParser(const UsdtNote& note, const ElfImage& image) : note_(note), image_(image) {}

  SiteValue Parse(const std::string& text) {
    value_ = {};
    int size = 0;
    std::string operand;
    value_.is_known = RE2::FullMatch(text, "(-?[1248])@(.+)", &size, &operand);
    value_.type = {FieldType::kNumber, static_cast<uint8_t>(std::abs(size)), size < 0};
    std::string base;
    std::string index;
    std::string offset;
    std::string scale;
    if (RE2::FullMatch(operand, R"(\$?(-?\d+))", &offset)) {
      SetOffset(offset);
    } else if (RE2::FullMatch(operand, R"(%?(\w+))", &base)) {
      SetRegister(base, value_.place.base);
    } else if (RE2::FullMatch(operand, R"(\[(\w+)(?:, *(?:#?(-?\d+)|(x\d+)))?\])", &base, &offset,
                              &index) ||
               RE2::FullMatch(operand, R"(([^()]*)\((?:%(\w+))?(?:,%(\w+)(?:,([1248]))?)?\))",
                              &offset, &base, &index, &scale)) {
      SetRegister(base, value_.place.base);
      SetRegister(index, value_.place.index);
      value_.place.shift = scale.empty() ? 0 : std::countr_zero<unsigned>(scale[0] - '0');
      value_.place.loaded_bytes = value_.type.bytes;
      SetOffset(offset, base == "rip");
    } else {
      value_.is_known = false;
    }
    return value_.is_known ? value_ : SiteValue{.is_known = false};
  }

 private:
  void SetRegister(const std::string& name, uint8_t& number) {
    if (name.empty()) return;
    const std::optional<uint8_t> found = RegisterNamed(name, image_);
    value_.is_known &= found.has_value();
    number = found.value_or(CAIRN_NO_REGISTER);
  }

  // Beside the pc it names a variable, as in "8+table".
  void SetOffset(const std::string& text, bool is_from_pc = false) {
    const auto number = [](const std::string& digits) {
      return static_cast<int64_t>(std::strtoull(digits.c_str(), nullptr, 0));
    };
    if (!is_from_pc) {
      value_.is_known &= RE2::FullMatch(text, R"((-?(0x[[:xdigit:]]+|\d+))?)");
      value_.place.offset = number(text);
      return;
    }
    std::string before;
    std::string name;
    std::string after;
    RE2::FullMatch(text, R"((?:(-?\d+)\+)?([A-Za-z_][\w.]*)([+-]\d+)?)", &before, &name, &after);
    // Static variables of several files can share a name.
    int namesakes = 0;
    for (const ElfSymbol& variable : ReadVariables(image_)) {
      if (variable.name != name) continue;
      ++namesakes;
      value_.place.offset =
          static_cast<int64_t>(variable.address - note_.address) + number(before) + number(after);
    }
    value_.is_known &= namesakes == 1;
  }

  const UsdtNote& note_;
  const ElfImage& image_;
  SiteValue value_;
};

}  // namespace

std::vector<UsdtNote> ReadUsdtNotes(const ElfImage& image) {
  constexpr uint32_t kProbeNote = 3;
  const auto padded = [](uint64_t bytes) { return (bytes + 3) / 4 * 4; };
  const Section* section = image.FindSection(".note.stapsdt");
  const Section* base = image.FindSection(".stapsdt.base");
  std::vector<UsdtNote> notes;
  for (ByteReader in(section != nullptr ? section->stored : Bytes(), "a USDT note"); !in.done();) {
    const auto header = in.Read<Elf64_Nhdr>();
    const std::string_view owner = AsText(in.Take(padded(header.n_namesz)));
    ByteReader body = in.Slice(padded(header.n_descsz));
    if (header.n_type != kProbeNote || !owner.starts_with("stapsdt")) continue;
    const auto [address, old_base, semaphore] = body.Read<std::array<uint64_t, 3>>();
    // A tool may have moved the binary since it was linked.
    const uint64_t shift =
        base != nullptr && old_base != 0 ? base->range.start.value - old_base : 0;
    UsdtNote note{.address = ModuleAddress(address + shift),
                  .semaphore = ModuleAddress(semaphore != 0 ? semaphore + shift : 0)};
    for (std::string* text : {&note.provider, &note.name, &note.operands}) *text = body.CString();
    // The linker leaves the notes of code that it has discarded, with addresses near zero.
    const auto holds_it = [&](const Section& one) {
      return one.executable && one.range.Contains(note.address);
    };
    if (std::ranges::any_of(image.sections(), holds_it)) notes.push_back(std::move(note));
  }
  return notes;
}

std::vector<SiteValue> ParseOperands(const UsdtNote& note, const ElfImage& image) {
  static const RE2 kOperand(R"(\s*((?:\[[^\]]*\]|\S)+))");
  std::vector<SiteValue> values;
  OperandParser parser(note, image);
  re2::StringPiece rest(note.operands);
  for (std::string text; values.size() < CAIRN_SITE_VALUES && RE2::Consume(&rest, kOperand, &text);)
    values.push_back(parser.Parse(text));
  return values;
}

}  // namespace cairn
