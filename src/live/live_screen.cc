#include "live/live_screen.h"

#include "analysis/stacks/source_files.h"
#include "analysis/transform/frame_choice.h"
#include "analysis/transform/transform.h"

namespace cairn {

Profile ProfileToShow(const RecentSlices::Slices& slices) {
  Profile profile = JoinSlices(slices).Finish();
  NameSourceFilesApart(profile);
  Transform(profile, {.transforms = {.frames = ChooseFrames(profile, FrameChoiceNames().front())}});
  return profile;
}

// Rows change places, and the selection goes with its own, unless it is still at the top.
void LiveScreen::Remake() {
  const std::optional<PageChoice> chosen =
      selected_ > 0 ? page_.rows.at(selected_).leads_to : std::nullopt;
  page_ = MakePage(profile_, history_.back());
  const auto distance = [&](int row) { return std::abs(row - selected_); };
  std::optional<int> nearest;
  for (int row = 0; chosen && row < std::ssize(page_.rows); ++row) {
    if (page_.rows[row].leads_to == chosen && (!nearest || distance(row) < distance(*nearest)))
      nearest = row;
  }
  selected_ = nearest.value_or(selected_);
}

void LiveScreen::Go(const PageChoice& choice) {
  if (choice.kind == PageChoice::Kind::kFunctions) history_.clear();
  history_.push_back(choice);
  selected_ = 0;
  Remake();
}

void LiveScreen::Draw() {
  constexpr int kOtherLines = 3;
  const int lines = terminal_.BeginFrame();
  const auto rows = static_cast<int>(page_.rows.size());
  visible_rows_ = std::max(lines - kOtherLines, 1);
  selected_ = std::max(std::min(selected_, rows - 1), 0);
  first_row_ = std::clamp(first_row_, std::max(selected_ - visible_rows_ + 1, 0), selected_);
  terminal_.Put(
      0, (is_paused_ ? "Paused. " : "") + (shown_.empty() ? "Waiting for samples" : page_.title));
  terminal_.Put(1, page_.heading, Terminal::Style::kBold);
  for (int row = first_row_; row < std::min(rows, first_row_ + visible_rows_); ++row) {
    terminal_.Put(2 + row - first_row_, page_.rows[row].text,
                  row == selected_ ? Terminal::Style::kSelected : Terminal::Style::kPlain);
  }
  terminal_.Put(lines - 1,
                message_.empty()
                    ? "Enter open  Esc back  Tab stacks  p processes  Space pause  s save  q quit"
                    : message_,
                Terminal::Style::kBold);
  terminal_.EndFrame();
}

bool LiveScreen::Step() {
  using Kind = PageChoice::Kind;
  if (RecentSlices::Slices now = recent_.Get(); !is_paused_ && now != shown_) {
    shown_ = std::move(now);
    profile_ = ProfileToShow(shown_);
    Remake();
  }
  Draw();
  const int key = terminal_.ReadKey();
  if (key != Terminal::kNone) message_.clear();
  const PageChoice now = history_.back();
  switch (key) {
    case Terminal::kUp: --selected_; break;
    case Terminal::kDown: ++selected_; break;
    case Terminal::kPageUp: selected_ -= visible_rows_; break;
    case Terminal::kPageDown: selected_ += visible_rows_; break;
    case Terminal::kOpen:
      if (const auto next = page_.rows.empty() ? std::nullopt : page_.rows[selected_].leads_to)
        Go(*next);
      break;
    case Terminal::kBack: {
      history_.pop_back();
      const PageChoice earlier = history_.empty() ? PageChoice() : history_.back();
      if (!history_.empty()) history_.pop_back();
      Go(earlier);
      break;
    }
    case '\t': Go({now.kind == Kind::kStacks ? Kind::kFunctions : Kind::kStacks, now.pid}); break;
    case 'p': Go({Kind::kProcesses}); break;
    case ' ': is_paused_ = !is_paused_; break;
    case 's':
      message_ = shown_.empty() ? "There is nothing to save yet" : save_(JoinSlices(shown_));
      break;
    default: return key != 'q' && key != Terminal::kGone;
  }
  selected_ = std::max(std::min(selected_, static_cast<int>(page_.rows.size()) - 1), 0);
  return true;
}

}  // namespace cairn
