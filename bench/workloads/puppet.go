// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand"
	"os"
)

func record(meanBytes int) []byte {
	return bytes.Repeat([]byte{'x'}, meanBytes/4+rand.Intn(meanBytes*3/2))
}

func main() {
	input := bufio.NewReader(os.Stdin)
	sessions := make([][]byte, 2048)
	var kept, scratch [][]byte
	var table []byte
	for {
		var churn, sessionBytes, add, drop, scratchCount, tableKiB int
		if _, err := fmt.Fscan(input, &churn, &sessionBytes, &add, &drop, &scratchCount, &tableKiB); err != nil {
			return
		}
		for ; churn > 0; churn-- {
			sessions[rand.Intn(len(sessions))] = record(sessionBytes)
		}
		for ; add > 0; add-- {
			kept = append(kept, record(1024))
		}
		for ; drop > 0; drop-- {
			kept[0], kept = nil, kept[1:]
		}
		for len(scratch) < scratchCount {
			scratch = append(scratch, record(256<<10))
		}
		for len(scratch) > scratchCount {
			scratch[len(scratch)-1], scratch = nil, scratch[:len(scratch)-1]
		}
		if len(table) != tableKiB<<10 {
			table = bytes.Repeat([]byte{'x'}, tableKiB<<10)
		}
	}
}
