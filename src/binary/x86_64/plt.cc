#include "binary/stub_code.h"

namespace cairn::x86_64 {
namespace {

using namespace std::string_view_literals;

// Stubs take 16 bytes, except for a bare jump padded to 8.
uint64_t StubSize(Bytes code) {
  const std::string_view text = AsText(code);
  const bool is_short =
      text.size() >= 8 && ((text.starts_with("\xff\x25") && text.substr(6, 2) == "\x66\x90") ||
                           (text.starts_with("\xf2\xff\x25") && text[7] == '\x90'));
  return is_short ? 8 : 16;
}

}  // namespace

StubCode ReadStub(Bytes code, ModuleAddress address) {
  ByteReader reader(code, "a PLT stub");
  const auto consume = [&](std::string_view opcode) {
    const std::string_view rest = AsText(code.subspan(reader.offset()));
    if (!rest.starts_with(opcode) || rest.size() < opcode.size() + sizeof(int32_t)) return false;
    reader.Take(opcode.size());
    return true;
  };
  consume("\xf3\x0f\x1e\xfa"sv);                             // endbr64
  if (consume("\xff\x25"sv) || consume("\xf2\xff\x25"sv)) {  // [bnd] jmp [rip + slot]
    const int64_t displacement = reader.Read<int32_t>();
    return {.size = StubSize(code), .slot = address + reader.offset() + displacement};
  }
  if (consume("h"sv) || consume("\x41\xbb"sv)) {  // push index; mov r11d, index
    return {.size = StubSize(code), .relocation_index = reader.Read<uint32_t>()};
  }
  return {.size = StubSize(code)};
}

}  // namespace cairn::x86_64
