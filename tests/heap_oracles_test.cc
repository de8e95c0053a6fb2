// Cairn's totals for real programs, against valgrind's and heaptrack's.
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include "support/heap.h"

namespace cairn::test {
namespace {

const Words kSqlite = {"sqlite3", "-init", "/dev/null", ":memory:",
                       "create table t as with recursive n(i) as (select 1 union all select i + 1 "
                       "from n where i < 3000) select i, printf('%x', i * i) as text from n; "
                       "create index by_text on t(text); select length(group_concat(text)) from t"};
const Words kPython = {"/usr/bin/python3", "-S", "-s", "-c",
                       "table = {str(i): [i] * (i % 300) for i in range(3000)}; print(len(table))"};

class HeapOracle : public HeapRecording {
 protected:
  // The first figure that the pattern captures, and the second if it has one.
  static Amount Figure(const std::string& text, const std::string& pattern) {
    Amount amount;
    const std::string plain = absl::StrReplaceAll(text, {{",", ""}});
    EXPECT_TRUE(RE2::PartialMatch(plain, pattern, &amount.first, &amount.second) ||
                RE2::PartialMatch(plain, pattern, &amount.first))
        << text;
    return amount;
  }

  // Valgrind knows only the malloc heap. It is told not to free the C library's buffers at exit,
  // which a program on its own does not do. It counts a realloc as Cairn does.
  std::pair<Amount, Amount> Valgrind(const Words& command) const {
    const std::string log =
        Run(environment_ + Words{"valgrind", "--run-libc-freeres=no", "--undef-value-errors=no"} +
            command)
            .err;
    const auto [count, bytes] = Figure(log, R"((\d+) allocs \d+ frees (\d+) bytes allocated)");
    return {{bytes, count}, Figure(log, R"(in use at exit: (\d+) bytes in (\d+) blocks)")};
  }

  HeapFigures Traced(const Words& command) const {
    EXPECT_NOTHING_LOST(Run(environment_ + Words{CairnPath(), "record", "--heap", "--"} + command));
    EXPECT_TRUE(AllMatch(Folded().Physical(), "^_start;", 100));
    return Figures({"--heap", "malloc"});
  }

  const Words environment_ = {"env", "-i", "PATH=/usr/bin:/bin", "LC_ALL=C", "PYTHONHASHSEED=1"};
};

TEST_F(HeapOracle, SqliteAgreesWithValgrind) {
  NEEDS_TOOL("valgrind");
  NEEDS_TOOL("sqlite3");
  const auto [allocated, outstanding] = Valgrind(kSqlite);
  const HeapFigures figures = Traced(kSqlite);
  EXPECT_EQ(figures.Total("allocated"), allocated);
  EXPECT_EQ(figures.Total("outstanding"), outstanding);
}

// Python copies its environment, to which each tool adds variables of its own; and the tree that
// indexes its arenas gains a node of 128 KB, or not, by where the kernel puts them.
TEST_F(HeapOracle, PythonAgreesWithValgrind) {
  NEEDS_TOOL("valgrind");
  SKIP_UNLESS(access(kPython[0].c_str(), X_OK) == 0, kPython[0]);
  const auto [allocated, outstanding] = Valgrind(kPython);
  const HeapFigures figures = Traced(kPython);
  EXPECT_NEAR(figures.Total("allocated").second, allocated.second, 4);
  EXPECT_NEAR(figures.Total("allocated").first, allocated.first, 132 << 10);
  EXPECT_NEAR(figures.Total("outstanding").second, outstanding.second, 1);
  EXPECT_GT(Figures().In("mmap", "allocated").first, 0);
}

// heaptrack brings libstdc++ into the process, and counts that library's reserve for exceptions.
TEST_F(HeapOracle, SqliteAgreesWithHeaptrack) {
  NEEDS_TOOL("heaptrack");
  NEEDS_TOOL("sqlite3");
  const Outcome outcome = Run(environment_ + Words{"heaptrack"} + kSqlite);
  EXPECT_EQ(Traced(kSqlite).Total("allocated").second + 1,
            Figure(outcome.out + outcome.err, R"(\sallocations:\s+(\d+))").first);
}

}  // namespace
}  // namespace cairn::test
