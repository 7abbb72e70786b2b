// Keeps 150 MiB, and then makes garbage, which the collector lets grow to as much again.
package main

import "time"

var kept [][]byte
var last []byte

func filled() []byte {
	block := make([]byte, 1<<20)
	for i := 0; i < len(block); i += 512 {
		block[i] = 1
	}
	return block
}

func main() {
	for i := 0; i < 150; i++ {
		kept = append(kept, filled())
		time.Sleep(10 * time.Millisecond)
	}
	for i := 0; i < 300; i++ {
		last = filled()
		time.Sleep(10 * time.Millisecond)
	}
}
