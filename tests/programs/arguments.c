// Usage: arguments MS [WORD...]. Prints its ID and its words, allocates, and works for that long.
// Some first words do more:
//   fork              a child does the same, and prints nothing
//   erase             overwrites its arguments first
//   exec COMMAND...   then runs the command
//   wait              works for as long as there is a file named go-on
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static void* volatile block;

STEP void work(long ms) {
  block = malloc(100);
  BURN_MS(ms);
}

int main(int count, char** words) {
  const long ms = atol(words[1]);
  char* action = count > 2 ? words[2] : "";
  dprintf(1, "%d %.40s\n", getpid(), action);
  if (!strcmp(action, "erase")) memset(action, 'x', strlen(action));
  const int is_parent = strcmp(action, "fork") || fork() != 0;
  do work(ms);
  while (!strcmp(action, "wait") && access("go-on", F_OK) == 0);
  if (!strcmp(action, "exec")) execv(words[3], words + 3);
  if (is_parent) wait(NULL);
  return 0;
}
