// Keeps so many small objects. Answers each line with the longest gap between its ticks since the last.
package main

import (
	"bufio"
	"os"
	"runtime/debug"
	"strconv"
	"time"
)

type Item struct {
	sku   string
	price float64
}

var catalogue = map[int]*Item{}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < count; i++ {
		catalogue[i] = &Item{"sku-" + strconv.Itoa(i), float64(i) * 1.1}
	}
	debug.FreeOSMemory()
	lines := make(chan string)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		os.Exit(0)
	}()
	nowhere, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for last, longest, ticks := time.Now(), 0.0, time.Tick(2*time.Millisecond); ; last = time.Now() {
		line := ""
		select {
		case line = <-lines:
		case <-ticks:
		}
		if line == "snapshot" {
			debug.WriteHeapDump(nowhere.Fd())
		}
		if gap := time.Since(last).Seconds(); gap > longest {
			longest = gap
		}
		if line != "" {
			os.Stdout.WriteString(strconv.FormatFloat(longest, 'f', 6, 64) + "\n")
			longest = 0
		}
	}
}
