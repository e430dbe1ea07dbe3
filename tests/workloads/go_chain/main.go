// Each mode does its work under main.outer and main.middle.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var modes = map[string]func(){}
var kept []byte
var sum int

func folded() int {
	return syscall.Getppid() // line of folded
}

//go:noinline
func plain() {
	sum += folded() // line of plain
}

//go:noinline
func block() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 30e6}, nil)
}

//go:noinline
func descend(depth int) int {
	var room [64]int
	if depth > 0 {
		room[depth%64] = descend(depth - 1)
	}
	return room[sum%64]
}

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// The clock is read in the vDSO and large blocks are allocated on the system stack. A collection
// shrinks the goroutine's stack, which then has to grow again.
//
//go:noinline
func busy() {
	for cpuTime() < 4e8 {
		for i := 0; i < 5000; i++ {
			sum += time.Now().Nanosecond() & 1
		}
		for i := 0; i < 20; i++ {
			kept = make([]byte, 40000)
		}
		sum += descend(20)
		if extra := modes["burn"]; extra != nil {
			extra()
		}
	}
}

//go:noinline
func middle(mode string) {
	modes[mode]()
	sum++
}

//go:noinline
func outer(mode string) {
	middle(mode)
	sum++
}

// The first goroutine stays on the first thread, whose tid is the pid.
func init() {
	runtime.LockOSThread()
	modes["plain"], modes["block"], modes["busy"] = plain, block, busy
}

func main() {
	done := make(chan bool)
	for _, mode := range os.Args[1:] {
		outer(mode)
		go func() {
			outer(mode)
			done <- true
		}()
		<-done
	}
}
