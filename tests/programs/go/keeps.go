// Keeps 32 MB. With cgo, Go's runtime maps its heap through the C library.
package main

import _ "os/user"

var kept [][]byte

func main() {
	for i := 0; i < 32; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}
