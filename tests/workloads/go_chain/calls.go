package main

// #cgo CFLAGS: -O2 -fomit-frame-pointer
// int c_call(int depth);
// void c_burn(void);
// void c_thread(void);
import "C"

//export back
func back(depth C.int) {
	if depth == 0 {
		plain()
	} else {
		C.c_call(depth - 1)
	}
}

func init() {
	modes["c"] = func() { C.c_call(-1) }
	modes["callback"] = func() { C.c_call(1) }
	modes["thread"] = func() { C.c_thread() }
	modes["burn"] = func() { C.c_burn() }
}
