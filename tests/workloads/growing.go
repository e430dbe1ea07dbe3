// Four goroutines recurse 501 calls deep, so that their stacks are moved while calls are open.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	var ballast [32]int
	ballast[depth%32] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + ballast[depth%32]
}

func main() {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { sums <- descend(500) }()
	}
	fmt.Println(<-sums + <-sums + <-sums + <-sums)
}
