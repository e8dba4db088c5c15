// split SECONDS: does 60%, 30% and 10% of its work at the ends of three call chains.
package main

import (
	"os"
	"strconv"
	"syscall"
)

const unit = 500000

var value = 1

// It has no frame, so frame pointers would leave its caller out.
//
//go:noinline
func spin(count int) {
	for i := 0; i < count; i++ {
		value = value * 31 % 1009
	}
}

//go:noinline
func sixty() {
	spin(6 * unit)
}

//go:noinline
func thirty() {
	spin(3 * unit)
}

// The compiler inlines this one.
func ten() {
	spin(unit)
}

//go:noinline
func outer() {
	thirty()
	ten()
}

func usedSeconds() float64 {
	var usage syscall.Rusage

	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for usedSeconds() < seconds {
		sixty()
		outer()
	}
}
