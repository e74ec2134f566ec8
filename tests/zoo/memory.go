package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

func init() {
	faults["cache-growth"] = cacheGrowth
	faults["object-growth"] = objectGrowth
	faults["backlog-growth"] = backlogGrowth
	faults["goroutine-leak"] = goroutineLeak
	faults["mmap-leak"] = mmapLeak
	faults["fine-sawtooth"] = fineSawtooth
	faults["fine-large-sync"] = fineLargeSync
	faults["weighed-parts"] = weighedParts
}

func every(interval time.Duration, do func()) {
	for range time.Tick(interval) {
		do()
	}
}

func touched(bytes []byte) []byte {
	for i := 0; i < len(bytes); i += 1024 {
		bytes[i] = 1
	}
	return bytes
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func nothingToTell() string { return "" }

// New pods keep coming, and none is ever deleted.
func cacheGrowth() func() string {
	p := newPond(100)
	p.padding = 32 << 10
	run(p.informer(nil))
	go p.stir(200, true)
	return nothingToTell
}

// The number of pods stays the same, and each gets larger and larger.
func objectGrowth() func() string {
	p := newPond(100)
	run(p.informer(nil))
	go p.stir(100, false)
	go every(100*time.Millisecond, func() {
		p.Lock()
		defer p.Unlock()
		p.padding += 6 << 10
	})
	return nothingToTell
}

// A handler is much slower than its events, each of which keeps an old pod alive.
func backlogGrowth() func() string {
	p := newPond(100)
	p.padding = 32 << 10
	must(run(p.informer(nil)).AddEventHandler(onChange(func(string) { time.Sleep(50 * time.Millisecond) })))
	go p.stir(220, false)
	return nothingToTell
}

// waitDeeply never returns, and has a stack of 64 KiB.
//
//go:noinline
func waitDeeply(never chan int) byte {
	var burrow [56 << 10]byte
	touched(burrow[:])
	return burrow[<-never]
}

//go:noinline
func startLookouts(never chan int) {
	for range 10 {
		go waitDeeply(never)
	}
}

func goroutineLeak() func() string {
	run(newPond(10).informer(nil))
	never := make(chan int)
	go every(100*time.Millisecond, func() { startLookouts(never) })
	return nothingToTell
}

// Memory that Go's collector knows nothing of, as a C library's is.
func mmapLeak() func() string {
	run(newPond(10).informer(nil))
	go every(100*time.Millisecond, func() {
		touched(must(syscall.Mmap(-1, 0, 700<<10, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)))
	})
	return nothingToTell
}

var scraps []byte

func makeGarbage() {
	every(100*time.Millisecond, func() { scraps = touched(make([]byte, 700<<10)) })
}

// No fault: a large table is loaded once, and then garbage piles up until the next collection.
func fineSawtooth() func() string {
	run(newPond(10).informer(nil))
	for range 400 {
		hoard = append(hoard, touched(make([]byte, 256<<10)))
	}
	runtime.GC()
	go makeGarbage()
	return nothingToTell
}

// No fault: the first lists of some types are large, and then garbage piles up.
func fineLargeSync() func() string {
	for i := range 4 {
		p := newPond(3000)
		p.padding = 6 << 10
		p.namespace = fmt.Sprint("marsh-", i)
		run(p.informer(nil))
	}
	go makeGarbage()
	return nothingToTell
}

// It builds one part after the other, and tells by how much each has raised Go's own figures.
func weighedParts() func() string {
	last := liveHeap()
	gain := func() int64 {
		before := last
		last = liveHeap()
		return last - before
	}
	p := newPond(8000)
	p.padding = 2 << 10
	informer := p.informer(cache.Indexers{})
	run(informer)
	caches := gain()

	check(informer.AddIndexers(cache.Indexers{
		"name": func(pod any) ([]string, error) { return []string{pod.(*core.Pod).Name}, nil },
		"reed": func(pod any) ([]string, error) { return []string{pod.(*core.Pod).Labels["reed"]}, nil },
	}))
	indexes := gain()

	never := make(chan int)
	must(informer.AddEventHandler(onChange(func(string) { <-never })))
	until(func() bool { p.Lock(); defer p.Unlock(); return len(p.watchers) > 0 })
	const updates = 6000
	for i := range updates {
		p.change(i, false)
	}
	until(func() bool { return p.behind(informer) == 0 })
	backlogs := gain()

	k := newKeeper(func(string) error { <-never; return nil })
	k.start(1, k.processNextItem)
	for i := range 40000 {
		k.queue.Add(fmt.Sprint("marsh/tadpole-", i))
	}
	workqueues := gain()

	for range 20 {
		startLookouts(never)
	}
	return func() string {
		var stats runtime.MemStats
		live := liveHeap()
		runtime.ReadMemStats(&stats)
		return fmt.Sprintf("caches=%d indexes=%d backlogs=%d workqueues=%d stacks=%d live=%d",
			caches, indexes, backlogs, workqueues, stats.StackInuse, live)
	}
}
