#pragma once

#include <string_view>

namespace cairn {

bool IsShortage(int error_number);

// When descriptors or memory run out, a file that could not be opened looks like one that is
// missing, and the advice for that is false. So such failures are noted here, from any thread, and
// the command says at its end what really happened. Other error numbers are ignored.
void NoteShortage(int error_number);

// What to tell the user; empty if nothing ran out.
std::string_view DescribeShortage();

}  // namespace cairn
