#include <gtest/gtest.h>

#include <map>
#include <random>

#include "runtimes/placement.h"
#include "runtimes/python/layouts.h"
#include "runtimes/reading/decoder.h"
#include "runtimes/reading/native_reader.h"

namespace cairn::python {
namespace {

constexpr uint64_t kBase = 0x10000;
constexpr uint64_t kThreadPointer = kBase + 64;

// Nearly all of it points into itself, so that each chain goes on for long, or in a circle.
std::vector<uint64_t> TangledMemory(std::mt19937_64& random) {
  std::vector<uint64_t> words(2048);
  for (uint64_t& word : words) {
    const uint64_t kind = random() % 16;
    word = kind == 0 ? 0 : kind == 1 ? random() : kBase + random() % 1024 * 8;
    // Any such word passes for the flags of a string's type, or for one of its states.
    if (kind == 2 || kind == 3) word = 1 << 28 | 0x64;
  }
  return words;
}

auto ReaderOf(const std::vector<uint64_t>& words, uint64_t base) {
  const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof base);
  return [=](ProcessAddress address, std::span<uint8_t> to) {
    const uint64_t offset = address.value - base;
    if (offset > bytes.size() || to.size() > bytes.size() - offset) return false;
    std::ranges::copy(bytes.subspan(offset, to.size()), to.begin());
    return true;
  };
}

TEST(PythonReader, AnyMemoryGivesABoundedSection) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  NativeReader reader;
  Decoder decoder;
  size_t cut = 0;
  for (uint32_t round = 0; round < 60; ++round) {
    const std::vector<uint64_t> words = TangledMemory(random);
    const cairn_interpreter process{.runtime = kBase,
                                    .serial = round + 1,
                                    .python = {{}, LayoutOf(MakeVersion(8 + round % 5), {})}};
    const std::span<const uint64_t> section = reader.Read(
        process, {1, kThreadPointer + 4000, kBase + 400, false}, ReaderOf(words, kBase));
    ASSERT_LE(section.size(), CAIRN_READING_MOST_WORDS);
    const std::shared_ptr<RuntimeStack> stack = decoder.Decode(0, section);
    if (!stack) continue;
    EXPECT_EQ(stack->serial, round + 1);
    cut += std::ranges::count(stack->groups, true, &RuntimeStack::Group::is_cut);
  }
  EXPECT_GT(cut, 10);
}

TEST(OtherReaders, AnyMemoryGivesABoundedSection) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  NativeReader reader;
  Decoder decoder;
  const std::vector<cairn_interpreter> interpreters = {
      {.language = CAIRN_RUBY, .ruby = {301, 64, 40, 120}},
      {.language = CAIRN_RUBY, .ruby = {400, 56, 48, 112, 152, 136, 1 << 13}},
      {.language = CAIRN_PHP, .php = {488, 152}},
      {.language = CAIRN_PERL, .perl = {.operation = 8, .statement = 16, .nextstate = 8}}};
  std::map<uint32_t, size_t> cut;
  for (uint32_t round = 0; round < 200; ++round) {
    std::vector<uint64_t> words = TangledMemory(random);
    cairn_interpreter process = interpreters[round % interpreters.size()];
    process.runtime = kBase;
    process.serial = round + 1;
    // A way from the thread to a context of Ruby's, and one from that to its thread and back.
    words[9] = kBase + 80;
    words[11] = kBase + 96;
    words[12] = kBase + 128;
    words[22] = kBase + 256;
    words[32 + 5] = words[32 + 6] = kBase + 128;
    const std::span<const uint64_t> section =
        reader.Read(process, {1, kThreadPointer}, ReaderOf(words, kBase));
    ASSERT_LE(section.size(), CAIRN_READING_MOST_WORDS);
    if (const std::shared_ptr<RuntimeStack> stack = decoder.Decode(0, section))
      cut[process.language] +=
          std::ranges::count(stack->groups, true, &RuntimeStack::Group::is_cut);
  }
  for (const uint32_t language : {CAIRN_RUBY, CAIRN_PHP, CAIRN_PERL})
    EXPECT_GT(cut[language], 10) << language;
}

TEST(PythonReader, KnowsAWaitForTheGilByMuslsListOfWaiters) {
  constexpr uint64_t kRuntime = 0x7f00'0000'0000;
  constexpr uint64_t kInterpreter = kRuntime + 1024;
  constexpr uint64_t kHolder = 0x1230;
  const auto node = [](uint64_t index) { return kRuntime + 2048 + index * 64; };
  const cairn_interpreter process{
      .runtime = kRuntime, .serial = 1, .python = {{}, LayoutOf(MakeVersion(11), {})}};
  const uint64_t gil = kRuntime + process.python.layout.runtime_gil;
  // Two nodes wait for the GIL, one for a switch, and the last for something else.
  const std::map<uint64_t, uint64_t> words = {
      {kRuntime + process.python.layout.runtime_interpreters, kInterpreter},
      {gil + 8, kHolder},
      {gil + 16, 1},
      {gil + 40, node(0)},
      {node(0) + 8, node(1)},
      {gil + 128, node(2)}};
  std::vector<uint64_t> memory(512);
  for (const auto& [address, word] : words) memory[(address - kRuntime) / sizeof word] = word;
  NativeReader reader;
  for (uint64_t index = 0; index < 4; ++index) {
    const std::shared_ptr<RuntimeStack> stack =
        Decoder().Decode(0, reader.Read(process, {1, kThreadPointer, node(index) + 20, false},
                                        ReaderOf(memory, kRuntime)));
    EXPECT_EQ(stack ? stack->lock_holder : 0, index < 3 ? kHolder : 0) << index;
  }
}

TEST(PythonDecoder, AnyWordsGiveAStackThatCanBePlaced) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  Decoder decoder;
  const std::vector<NativeFrame> natives = {{ModuleAddress(1), true}, {ModuleAddress(2), true}};
  size_t frames = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<uint64_t> section;
    for (uint64_t count = random() % 12; count > 0; --count) {
      section.push_back(random() % 14 | random() % 10 << 8 | random() % 2 * 17 << 32);
      section.push_back(random() % 4);
    }
    const std::shared_ptr<RuntimeStack> stack = decoder.Decode(0, section);
    if (!stack) continue;
    stack->loop = std::make_shared<InterpreterLoop>(InterpreterLoop{
        {{ModuleAddress(0), ModuleAddress(9)}}, static_cast<InterpreterLoop::Matching>(round % 3)});
    stack->frame_starts = {ProcessAddress(0), ProcessAddress(2)};
    for (const auto& [depth, frame] : Place(*stack, natives, true).frames) {
      ASSERT_LE(depth, natives.size());
      ASSERT_FALSE(frame->function->name.empty());
      ++frames;
    }
  }
  EXPECT_GT(frames, 1000);
}

}  // namespace
}  // namespace cairn::python
