// Keeps sessions in a map. The argument says what leaks: nothing, sessions, some, quietly or goroutines.
package main

import (
	"bytes"
	"fmt"
	"os"
	"time"
)

const liveSessions = 1000

var (
	sessions = map[int][]byte{}
	opened   int
	page     []byte
	never    = make(chan int)
)

func newBasket() []byte {
	return bytes.Repeat([]byte("item"), 2000) // leak: main.newBasket
}

func serve(leak string) {
	sessions[opened] = newBasket()
	if keeps := leak == "sessions" || leak == "quietly" || leak == "some" && opened%2 == 0; !keeps {
		delete(sessions, opened-liveSessions)
	}
	opened++
	if leak != "quietly" {
		page = make([]byte, 100000)
	}
	if leak == "goroutines" {
		go func() { <-never }() // leak: main.serve
	}
}

func main() {
	for opened < 3*liveSessions {
		serve(os.Args[1])
	}
	fmt.Println("ready")
	for start := time.Now(); time.Since(start) < 10*time.Minute; time.Sleep(10 * time.Millisecond) {
		for opened < 3*liveSessions+int(time.Since(start).Seconds()*1000) {
			serve(os.Args[1])
		}
	}
}
