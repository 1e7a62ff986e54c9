// usage: holders leak|heal|fill HOLDER...
//
// Each holder gains 256 records of about a kilobyte a second. A healthy one drops the oldest. With "fill" each
// gets 2,000 at once and no more. Every line on the input is answered once the program has caught up.
package main

import (
	"container/list"
	"context"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const perSecond, kept, filled = 256, 64, 2000

type Record struct {
	id      int
	payload []byte
}

type Keeper interface{ Keep(int) }

type Store struct {
	mutex sync.Mutex
	stats struct{ hits, misses int }
	index struct{ byName map[string]*Record }
}

type Journal struct{ lines []string }

type Server struct {
	name    string
	store   *Store
	journal Keeper
}

type Node struct {
	next    *Node
	payload []byte
}

type Routes struct{ all []*Record }

var (
	heals     = os.Args[1] == "heal"
	records   []*Record
	byID      = map[int]*Record{}
	wide      = map[int]*Record{}
	hidden    = map[int]*Routes{}
	values    = map[int]Record{}
	counts    = map[int]int{}
	server    = &Server{"shop", &Store{}, &Journal{}}
	shards    [16]struct{ items map[int]*Record }
	sessions  sync.Map
	queue     = list.New()
	outbox    = make(chan *Record, 1<<15)
	callbacks []func() int
	prefixes  [][]byte
	log       []byte
	chain     *Node
	routes    atomic.Pointer[Routes]
	root      context.Context
	inbox     = make(chan int)
	rows      [][]byte
	sink      []byte
)

func newPayload() []byte {
	return make([]byte, 1024) // inlined
}

//go:noinline
func newRecord(id int) *Record { return &Record{id, newPayload()} }

func token(id int) string { return "secret-token-" + strconv.Itoa(id) }

func trim[T any](items []T) []T {
	if heals && len(items) > kept {
		return append([]T(nil), items[len(items)-kept/2:]...)
	}
	return items
}

func put[V any](items map[int]V, id int, value V) {
	items[id] = value
	if heals {
		delete(items, id-kept)
	}
}

func (journal *Journal) Keep(id int) {
	journal.lines = trim(append(journal.lines, token(id)+string(make([]byte, 1000))))
}

//go:noinline
func deliver(results chan<- *Record, id int) {
	results <- newRecord(id) // blocked
}

//go:noinline
func fetch(id int) {
	results := make(chan *Record)
	go deliver(results, id) // started
	if heals {
		<-results
	}
}

//go:noinline
func collect() {
	var pending []*Record
	for id := range inbox {
		pending = trim(append(pending, newRecord(id)))
	}
	records = pending
}

//go:noinline
func remember(id int) { put(byID, id, newRecord(id)) }

//go:noinline
func newRecorder() func(int) {
	store := map[int]*Record{}
	return func(id int) { put(store, id, newRecord(id)) }
}

var recorder = newRecorder()

func keep(holder string, id int) {
	switch holder {
	case "slice":
		records = trim(append(records, newRecord(id)))
	case "map":
		remember(id)
	case "values":
		put(values, id, *newRecord(id))
	case "counts":
		for i := 0; i < 32; i++ {
			put(counts, 32*id+i, i)
		}
	case "wide":
		for i := 0; i < 50; i++ {
			put(wide, 50*id+i, &Record{i, make([]byte, 64)})
		}
	case "hidden":
		for len(hidden) < 70000 {
			hidden[len(hidden)] = &Routes{}
		}
		hidden[4321].all = trim(append(hidden[4321].all, newRecord(id)))
	case "field":
		server.store.index.byName[token(id)] = newRecord(id)
		if heals {
			delete(server.store.index.byName, token(id-kept))
		}
	case "interface":
		server.journal.Keep(id)
	case "shards":
		put(shards[id%len(shards)].items, id, newRecord(id))
	case "syncmap":
		sessions.Store(token(id), newRecord(id))
		if heals {
			sessions.Delete(token(id - kept))
		}
	case "list":
		if queue.PushBack(newRecord(id)); heals && queue.Len() > kept {
			queue.Remove(queue.Front())
		}
	case "channel":
		if outbox <- newRecord(id); heals && len(outbox) > kept || len(outbox) == cap(outbox) {
			<-outbox
		}
	case "closures":
		record := newRecord(id)
		callbacks = trim(append(callbacks, func() int { return record.id }))
	case "captured":
		recorder(id)
	case "subslices":
		prefixes = trim(append(prefixes, newRecord(id).payload[8:16]))
	case "bytes":
		log = trim(append(log, make([]byte, 1024)...))
	case "linked":
		if chain = (&Node{chain, make([]byte, 1024)}); heals && id%kept == 0 {
			chain = nil
		}
	case "atomic":
		routes.Store(&Routes{trim(append(routes.Load().all, newRecord(id)))})
	case "contexts":
		for i := 0; i < 8; i++ {
			if _, cancel := context.WithCancel(root); heals {
				cancel()
			}
		}
	case "tickers":
		for i := 0; i < 4; i++ {
			if ticker := time.NewTicker(time.Hour); heals {
				ticker.Stop()
			}
		}
	case "afterfunc":
		record := newRecord(id)
		if timer := time.AfterFunc(time.Hour, func() { sink = record.payload }); heals {
			timer.Stop()
		}
	case "goroutines":
		if id%3 == 0 {
			fetch(id)
		}
	case "worker":
		inbox <- id
	case "cache":
		for len(rows) < 20000 {
			rows = append(rows, make([]byte, 200+len(rows)%700))
		}
		rows[id*7919%len(rows)] = make([]byte, 200+id%700)
	case "garbage":
		sink = make([]byte, 8192)
	}
}

func answer(asked chan<- bool) {
	for buffer := make([]byte, 1); ; asked <- true {
		if _, err := os.Stdin.Read(buffer); err != nil {
			os.Exit(0)
		}
	}
}

func main() {
	var cancel func()
	root, cancel = context.WithCancel(context.Background())
	defer cancel()
	server.store.index.byName = map[string]*Record{}
	for i := range shards {
		shards[i].items = map[int]*Record{}
	}
	routes.Store(&Routes{})
	asked, seen := make(chan bool), map[int]*Record{}
	go collect() // worker
	go answer(asked)
	for id, start, isAsked := 0, time.Now(), true; ; {
		due := int(time.Since(start).Seconds() * perSecond)
		if os.Args[1] == "fill" {
			due = filled
		}
		for ; id < due; id++ {
			for _, holder := range os.Args[2:] {
				if keep(holder, id); holder == "local" {
					if seen[id] = newRecord(id); heals {
						delete(seen, id-kept)
					}
				} else if holder == "defer" && !heals {
					record := newRecord(id)
					defer func() { sink = record.payload }()
				}
			}
			if os.Args[1] == "fill" && id == filled-1 {
				runtime.GC()
			}
		}
		if isAsked {
			os.Stdout.WriteString("ready\n")
		}
		select {
		case isAsked = <-asked:
		case <-time.After(100 * time.Millisecond):
			isAsked = false
		}
	}
}
