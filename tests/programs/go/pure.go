// Spends CPU time on goroutines, in the collector and in the vDSO.
package main

import (
	"syscall"
	"time"
)

var kept [][]*int

func until(milliseconds int64, work func()) {
	used := func() int64 {
		var usage syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
	}
	for end := used() + milliseconds; used() < end; {
		work()
	}
}

//go:noinline
func burn() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i * sum
	}
	return sum
}

func foldedIn() { burn() }

//go:noinline
func compute() { foldedIn() }

//go:noinline
func allocate() {
	kept = kept[:0]
	for i := 0; i < 20; i++ {
		kept = append(kept, make([]*int, 20000))
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

func main() {
	done := make(chan bool)
	go func() {
		until(120, compute)
		done <- true
	}()
	<-done
	until(200, allocate)
	until(120, readClock)
}
