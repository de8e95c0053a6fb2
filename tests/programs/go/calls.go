// Calls during which a goroutine's stack moves, its thread changes, or it panics.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var padding [256]int
	padding[depth%256] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + padding[(depth+1)%256] + 1
}

//go:noinline
func handle(path string, id int) int {
	var padding [2048]int
	padding[id] = grow(100)
	time.Sleep(5 * time.Millisecond)
	if id == 7 {
		panic(path)
	}
	return padding[id] + id
}

func main() {
	var all sync.WaitGroup
	for id := 0; id < 50; id++ {
		all.Add(1)
		go func(id int) {
			defer all.Done()
			defer func() { recover() }()
			handle(fmt.Sprintf("/item/%d!", id)[:len(fmt.Sprint(id))+6], id)
		}(id)
	}
	all.Wait()
	fmt.Println("done")
}
