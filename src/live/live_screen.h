#pragma once

#include <functional>

#include "live/pages.h"
#include "live/recent_slices.h"
#include "live/terminal.h"

namespace cairn {

// Shows the last seconds, and follows the keys. It belongs to one thread at a time.
class LiveScreen {
 public:
  // `save` writes a recording, and says how that went.
  LiveScreen(Terminal& terminal, const RecentSlices& recent,
             std::function<std::string(ProfileBuilder)> save)
      : terminal_(terminal), recent_(recent), save_(std::move(save)) {}

  // Draws, and waits a moment for a key. Returns false once the user wants to leave.
  bool Step();

 private:
  void Go(const PageChoice& choice);
  void Remake();
  void Draw();

  Terminal& terminal_;
  const RecentSlices& recent_;
  std::function<std::string(ProfileBuilder)> save_;
  RecentSlices::Slices shown_;
  Profile profile_;
  std::vector<PageChoice> history_ = {{}};  // The last is shown.
  Page page_;
  int selected_ = 0;
  int first_row_ = 0;
  int visible_rows_ = 1;
  bool is_paused_ = false;
  std::string message_;  // It stays on the last line until the next key.
};

// With the frames that `cairn top` shows by default.
Profile ProfileToShow(const RecentSlices::Slices& slices);

}  // namespace cairn
