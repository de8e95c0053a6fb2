// Each new goroutine has to grow its stack many times.
package main

import "time"

//go:noinline
func descend(depth int) int {
	var room [32]int
	room[depth%32] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[3]
}

func main() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		done := make(chan int)
		go func() { done <- descend(300) }()
		<-done
	}
}
