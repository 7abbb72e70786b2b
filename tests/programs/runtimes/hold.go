// Holds 64 MiB from C and 96 MiB on Go's heap, after goroutines have allocated on the runtime's small stacks.
package main

/*
#include <stdlib.h>
#include <string.h>
void *volatile kept;
__attribute__((noinline)) void hold_in_c(size_t size) { kept = malloc(size); memset(kept, 1, size); kept = kept; }
*/
import "C"

import (
	"bytes"
	"fmt"
	"os/exec"
	"sync"
)

var kept []byte

func main() {
	var group sync.WaitGroup
	for i := 0; i < 200; i++ {
		group.Add(1)
		go func() { C.free(C.malloc(1 << 20)); group.Done() }()
	}
	group.Wait()
	failure := exec.Command("/bin/sh", "-c", "exit 4").Run()
	kept = bytes.Repeat([]byte{1}, 96<<20)
	C.hold_in_c(64 << 20)
	fmt.Println(failure, len(kept))
	C.hold_in_c(8 << 20)
}
