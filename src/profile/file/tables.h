#pragma once

#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "profile/segment_part.h"

// Everything in a segment but its events. A kTables chunk holds sections, each with some rows of
// one table.
namespace cairn {

// The numbers are stored in recordings.
enum class Section : uint8_t {
  kStrings = 1,
  kModules = 2,
  kFrames = 3,
  kStacks = 4,
  kProcesses = 5,
  kThreads = 6,
  kKinds = 7,
  kFunctions = 8,
  kLines = 9,
  kAdvice = 10,
  kLosses = 11,
  kFacts = 12,
};

// Turns the parts of one segment into the content of kTables chunks.
class TableWriter {
 public:
  using Chunks = std::vector<ByteWriter>;

  // What the part's events refer to, which is written before them.
  Chunks Tables(const SegmentPart& part);
  // Losses and facts. They follow the events, since the duration says how far those are complete.
  Chunks Totals(const SegmentPart& part);

 private:
  StackId next_stack_ = kFirstStack;
  std::vector<std::string> fact_keys_;
};

// Adds one segment's sections to its profile. It checks each ID, and throws an Error for a bad one.
class TableReader {
 public:
  // Version 1 has one chunk for each section, and lacks some columns.
  TableReader(Profile& segment, uint32_t version) : profile_(segment), version_(version) {}

  void ReadSections(Bytes chunk);
  void Read(Section section, uint64_t rows, ByteReader in);

 private:
  class SectionReader;

  Profile& profile_;
  uint32_t version_;
  size_t named_frames_ = 0;
  std::vector<std::string> fact_keys_;
};

}  // namespace cairn
