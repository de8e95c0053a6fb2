#include "machine/binaries/binary_catalog.h"

#include "machine/walks/stack_checker.h"
#include "support/saved_stacks.h"

namespace cairn {
namespace {

class Eviction : public test::WithSavedStacks {
 protected:
  static constexpr Nanoseconds kUnused = BinaryCatalog::kLongestUnused;

  ProcessCode CodeOf(const test::SavedProcess& process) {
    ProcessCode code;
    for (const MapRecord& map : process.mappings) code.Map(catalog_.Resolve(map, code));
    return code;
  }
  static MapRecord ProgramOf(const test::SavedProcess& process) {
    return *std::ranges::find(process.mappings, process.path, &MapRecord::path);
  }
  std::shared_ptr<Binary> Resolve(const MapRecord& map) {
    ProcessCode code;
    return catalog_.Resolve(map, code).module;
  }

  BinaryCatalog catalog_{{.processes = std::make_shared<LiveProcesses>()}};
};

TEST_F(Eviction, SparesWhatAnyProcessMaps) {
  const test::SavedProcess first = Start("program");
  const test::SavedProcess second(first.path);
  const uint64_t serial = Resolve(ProgramOf(first))->serial();
  const ProcessCode code = CodeOf(second);
  EXPECT_THAT(catalog_.Evict(0), testing::IsEmpty());
  EXPECT_THAT(catalog_.Evict(100 * kUnused), testing::IsEmpty());
  EXPECT_EQ(Resolve(ProgramOf(second))->serial(), serial);
}

TEST_F(Eviction, WaitsForAProgramToRunAgain) {
  const test::SavedProcess process = Start("program");
  const uint64_t serial = Resolve(ProgramOf(process))->serial();
  catalog_.Evict(0);
  catalog_.Evict(kUnused - 1);
  EXPECT_EQ(Resolve(ProgramOf(process))->serial(), serial);
  EXPECT_THAT(catalog_.Evict(kUnused), testing::IsEmpty());
  EXPECT_THAT(catalog_.Evict(2 * kUnused), testing::SizeIs(1));
  EXPECT_NE(Resolve(ProgramOf(process))->serial(), serial);
}

TEST_F(Eviction, KeepsOnlySoManyUnused) {
  const test::SavedProcess process = Start("program");
  MapRecord map = ProgramOf(process);
  for (size_t copy = 0; copy < BinaryCatalog::kMostUnused + 5; ++copy) {
    map.path += "x";
    Resolve(map);
  }
  EXPECT_THAT(catalog_.Evict(0), testing::SizeIs(5));
}

TEST_F(Eviction, ClosesADeletedFileAndFreesItsRules) {
  test::SavedProcess process = Start("program");
  const auto memory = std::make_unique<cairn_fast_tables>();
  FastTables tables(*memory);
  catalog_.publisher().Add(tables);
  {
    const StackCopy copy = process.stacks[0].Memory();
    StackJob job;
    job.code = CodeOf(process).SnapshotAt(kEndOfTime);
    job.hand_over = {process.stacks[0].registers, &copy, {&tables, 1}};
    StackChecker(catalog_).Run(job);
  }
  process.End();
  std::filesystem::remove(process.path);
  catalog_.Evict(0);
  EXPECT_TRUE(test::HoldsFile(process.path));
  EXPECT_TRUE(tables.HasSpace(1));
  EXPECT_GT(tables.usage().rows, 0);
  catalog_.Evict(kUnused);
  EXPECT_FALSE(test::HoldsFile(process.path));
  EXPECT_FALSE(tables.HasSpace(1));
  EXPECT_EQ(tables.usage(), FastTables::Usage());
  catalog_.publisher().Remove(tables);
}

TEST_F(Eviction, AHeldFileOutlastsItsProcessAndItsName) {
  test::SavedProcess process = Start("program");
  catalog_.HoldFile(ProgramOf(process));
  process.End();
  std::filesystem::remove(process.path);
  EXPECT_NE(Resolve(ProgramOf(process))->image(), nullptr);
}

}  // namespace
}  // namespace cairn
