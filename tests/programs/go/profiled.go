package main

import "runtime"

// The linker keeps the heap profile only in a program that can read it, as any with runtime/pprof can.
func init() { runtime.MemProfile(nil, false) }
