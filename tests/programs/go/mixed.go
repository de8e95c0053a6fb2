// Spends CPU time in C that Go called, and in Go that this C called.
package main

/*
#include "../common.h"
extern void backInGo(void);
STEP static void burn_in_c(void) { BURN_MS(120); }
STEP static void enter_c(void) {
  burn_in_c();
  FOR_CPU_MS(120) backInGo();
}
*/
import "C"

//go:noinline
func burnInGo() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i * sum
	}
	return sum
}

//export backInGo
func backInGo() { burnInGo() }

//go:noinline
func callC() { C.enter_c() }

func main() { callC() }
