#include "live/terminal.h"

// Otherwise it defines macros such as `move` and `clear`.
#define NCURSES_NOMACROS
#include <curses.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <clocale>

#include "base/error.h"
#include "base/text.h"

namespace cairn {

Terminal::Terminal(const FileDescriptor& input, const FileDescriptor& output)
    : input_(fdopen(fcntl(input.get(), F_DUPFD_CLOEXEC, 0), "r"), std::fclose),
      output_(fdopen(fcntl(output.get(), F_DUPFD_CLOEXEC, 0), "w"), std::fclose) {
  if (!input_ || !output_) FailWithErrno("cannot use the terminal");
  std::setlocale(LC_CTYPE, "");
  screen_ = newterm(nullptr, output_.get(), input_.get());
  if (screen_ == nullptr || tigetstr("cup") == nullptr) {
    if (screen_ != nullptr) endwin();
    Fail(
        "$TERM names no terminal that can move its cursor; try TERM=xterm, and see that terminfo "
        "is installed (ncurses-base)");
  }
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  wtimeout(stdscr, 100);
  set_escdelay(25);
}

Terminal::~Terminal() {
  endwin();
  delscreen(screen_);
}

// The recorder takes SIGWINCH, to pass it on, so the size is asked for each time.
int Terminal::BeginFrame() {
  winsize size{};
  if (ioctl(fileno(output_.get()), TIOCGWINSZ, &size) == 0 && size.ws_row > 0 &&
      is_term_resized(size.ws_row, size.ws_col))
    resizeterm(size.ws_row, size.ws_col);
  werase(stdscr);
  return getmaxy(stdscr);
}

void Terminal::Put(int line, std::string_view text, Style style) {
  const int width = std::max(getmaxx(stdscr) - 1, 0);
  wattrset(stdscr,
           style == Style::kPlain ? A_NORMAL : (style == Style::kBold ? A_BOLD : A_REVERSE));
  mvwaddstr(stdscr, line, 0,
            fmt::format("{0:<{1}.{1}}", ValidUtf8(Printable(text)), width).c_str());
  wclrtoeol(stdscr);
}

void Terminal::EndFrame() { wrefresh(stdscr); }

int Terminal::ReadKey() {
  switch (const int key = wgetch(stdscr)) {
    case KEY_UP:
    case 'k': return kUp;
    case KEY_DOWN:
    case 'j': return kDown;
    case KEY_PPAGE: return kPageUp;
    case KEY_NPAGE: return kPageDown;
    case KEY_RIGHT:
    case KEY_ENTER:
    case '\n': return kOpen;
    case KEY_LEFT:
    case KEY_BACKSPACE:
    case '\x7f':
    case '\x1b': return kBack;
    case ERR: {
      pollfd state{fileno(input_.get())};
      return poll(&state, 1, 0) > 0 ? kGone : kNone;
    }
    default: return key;
  }
}

}  // namespace cairn
