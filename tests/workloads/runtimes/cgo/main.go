// cgo SECONDS: Go calls C, which spins and then calls Go, which spins too.
package main

// #cgo CFLAGS: -O2 -fomit-frame-pointer
// void in_c(void);
import "C"

import (
	"os"
	"strconv"
	"time"
)

var value = 1

//export calledBack
func calledBack() {
	for i := 0; i < 300000; i++ {
		value = value * 31 % 1009
	}
}

//go:noinline
func callOut() {
	C.in_c()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		callOut()
	}
}
