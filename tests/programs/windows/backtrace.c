// Says whether Windows can walk the stack through `relay`, which is in assembly.
#include <stdio.h>
#include <windows.h>

void relay(void (*function)(void));

static void* return_from_main;

static void capture(void) {
  // This function, relay, main, and then its caller.
  void* frames[4] = {0};
  RtlCaptureStackBackTrace(0, 4, frames, NULL);
  fputs(frames[3] == return_from_main ? "whole" : "broken", stdout);
}

int main(void) {
  return_from_main = __builtin_return_address(0);
  relay(capture);
  return 0;
}
