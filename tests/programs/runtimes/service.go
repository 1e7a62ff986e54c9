// A service with a steady load. It is healthy unless a flag makes it leak. Rates are in KiB a second.
package main

import (
	"flag"
	"os"
	"runtime"
	"syscall"
	"time"
)

const ticksPerSecond = 10

var (
	cache      = flag.Int("cache", 4096, "KiB that are live from the start")
	garbage    = flag.Int("garbage", 20000, "dies at once")
	leak       = flag.Int("leak", 0, "is kept for ever")
	mapped     = flag.Int("mapped", 0, "is kept for ever, outside the runtime")
	goroutines = flag.Int("goroutines", 0, "started a second, which never end")
	kept       [][]byte
	latest     []byte
)

func touched(bytes []byte) []byte {
	for i := 0; i < len(bytes); i += 1024 {
		bytes[i] = 1
	}
	return bytes
}

func keep(kibibytes int) {
	for ; kibibytes > 0; kibibytes-- {
		kept = append(kept, touched(make([]byte, 1024)))
	}
}

func main() {
	flag.Parse()
	keep(*cache)
	runtime.GC()
	start := time.Now()
	for tick := 0; tick < 300*ticksPerSecond; tick++ {
		for i := 0; i < *garbage/ticksPerSecond; i++ {
			latest = touched(make([]byte, 1024))
		}
		keep(*leak / ticksPerSecond)
		if *mapped > 0 {
			pages, err := syscall.Mmap(-1, 0, *mapped*1024/ticksPerSecond, syscall.PROT_READ|syscall.PROT_WRITE,
				syscall.MAP_ANON|syscall.MAP_PRIVATE)
			if err != nil {
				os.Exit(1)
			}
			touched(pages)
		}
		for i := 0; i < *goroutines/ticksPerSecond; i++ {
			go func() { select {} }()
		}
		// It catches up, so that it leaks evenly on a busy host too.
		time.Sleep(time.Until(start.Add(time.Duration(tick+1) * time.Second / ticksPerSecond)))
	}
}
