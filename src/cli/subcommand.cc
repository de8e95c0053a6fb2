#include "cli/subcommand.h"

namespace cairn {

std::vector<SubcommandEntry>& AllSubcommands() {
  static std::vector<SubcommandEntry> entries;
  return entries;
}

}  // namespace cairn
