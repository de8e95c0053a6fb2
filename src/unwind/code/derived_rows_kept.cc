// How DerivedRows go from one recording to the next.
#include "unwind/code/derived_rows.h"

namespace cairn::code {
namespace {

// A rule from the machine code has no expression.
void WriteFormula(const Formula& formula, ByteWriter& out) {
  out.Write(formula.kind).Write(formula.base).Write(formula.addend).Write(formula.offset);
}

Register ReadRegister(ByteReader& in) {
  const auto number = in.Read<Register>();
  if (number >= kMaxRegisters && number != kCfa) in.Reject("a rule has an unknown register");
  return number;
}

Formula ReadFormula(ByteReader& in) {
  const Formula formula{in.Read<Formula::Kind>(), ReadRegister(in), in.Read<int32_t>(),
                        in.Read<int64_t>()};
  if (formula.IsExpression()) in.Reject("a rule has an expression");
  return formula;
}

void WriteRule(const Rule& rule, ByteWriter& out) {
  WriteFormula(rule.cfa, out);
  WriteFormula(rule.return_address, out);
  out.Uleb(rule.saved.size());
  for (const auto& [number, formula] : rule.saved) WriteFormula(formula, out.Write(number));
  out.Write(rule.lost);
  for (const bool flag : {rule.signal_frame, rule.is_root_without_base, rule.is_root_under_null})
    out.Uleb(flag ? 1 : 0);
}

Rule ReadRule(ByteReader& in) {
  Rule rule{
      .cfa = ReadFormula(in), .return_address = ReadFormula(in), .source = FrameSource::kCode};
  for (uint64_t left = in.Uleb(); left > 0; --left) {
    const Register number = ReadRegister(in);
    if (number == kCfa) in.Reject("a rule saves no register");
    rule.saved.emplace_back(number, ReadFormula(in));
  }
  rule.lost = in.Read<RegisterSet>();
  for (bool* flag : {&rule.signal_frame, &rule.is_root_without_base, &rule.is_root_under_null})
    *flag = in.Uleb() != 0;
  return rule;
}

}  // namespace

void DerivedRows::Write(ByteWriter& out) const {
  out.Uleb(rules_.size());
  for (const Rule* rule : rules_) WriteRule(*rule, out);
  out.Uleb(pages_.size());
  for (const auto& [number, page] : pages_) {
    out.Uleb(number).Write(page->starts).Write(page->covered).Uleb(page->runs.size());
    for (const Run run : page->runs) out.Uleb(run.offset).Uleb(run.rule);
  }
}

DerivedRows DerivedRows::Read(ByteReader& in) {
  DerivedRows rows;
  for (uint64_t count = in.Uleb(), number = 1; number <= count; ++number) {
    if (rows.NumberOf(ReadRule(in)) != number) in.Reject("a rule is there twice");
  }
  for (uint64_t left = in.Uleb(); left > 0; --left) {
    Page& page = *(rows.pages_[in.Uleb()] = std::make_unique<Page>());
    page = {in.Read<decltype(page.starts)>(), in.Read<decltype(page.covered)>(), {}, 1};
    for (uint64_t runs = in.Uleb(); runs > 0; --runs) {
      const uint64_t offset = in.Uleb();
      const uint64_t rule = in.Uleb();
      const bool is_in_order = page.runs.empty() ? offset == 0 : offset > page.runs.back().offset;
      if (!is_in_order || offset >= kPageBytes || rule > rows.rules_.size())
        in.Reject("a page's rows make no sense");
      page.runs.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(rule)});
    }
    if (page.runs.empty()) in.Reject("a page has no rows");
  }
  return rows;
}

bool DerivedRows::Merge(const DerivedRows& other, size_t most_pages) {
  bool has_taken = false;
  for (const auto& [number, theirs] : other.pages_) {
    if (!pages_.contains(number) && pages_.size() >= most_pages) continue;
    std::unique_ptr<Page>& ours = pages_[number];
    if (!ours) ours = std::make_unique<Page>();
    if ((theirs->covered & ~ours->covered).none()) continue;
    has_taken = true;
    ours->covered |= theirs->covered;
    ++ours->revision;
    for (size_t index = 0; index < theirs->runs.size(); ++index) {
      const auto [start, rule] = theirs->runs[index];
      if (rule == 0) continue;
      const uint32_t end = theirs->EndOfRun(index);
      ours->SetRule(start, end, NumberOf(*other.rules_[rule - 1]));
      for (uint32_t at = start; at < end; ++at) ours->starts[at] = theirs->starts[at];
    }
  }
  return has_taken;
}

}  // namespace cairn::code
