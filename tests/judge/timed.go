package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand"
	"runtime"
	"sort"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// A stopwatch adds up the seconds of each function, for one controller, listener or informer.
type stopwatch struct {
	sync.Mutex
	seconds map[string]float64
}

// By name.
var stopwatches sync.Map

func newStopwatch(name string) *stopwatch {
	watch := &stopwatch{seconds: map[string]float64{}}
	stopwatches.Store(name, watch)
	return watch
}

// lap gives a function the time since the last lap.
func (s *stopwatch) lap(function string, last *time.Time) {
	now := time.Now()
	s.Lock()
	s.seconds["main."+function] += now.Sub(*last).Seconds()
	s.Unlock()
	*last = now
}

func timesSoFar() any {
	all := map[string]json.RawMessage{}
	stopwatches.Range(func(name, value any) bool {
		watch := value.(*stopwatch)
		watch.Lock()
		defer watch.Unlock()
		all[name.(string)] = must(json.Marshal(watch.seconds))
		return true
	})
	return all
}

var sink uint64

//go:noinline
func hashFor(length time.Duration) {
	block := make([]byte, 4096)
	for began := time.Now(); time.Since(began) < length; {
		block[0] = sha256.Sum256(block)[0]
	}
}

//go:noinline
func encodeFor(length time.Duration) {
	pod := corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 5)}}
	for began := time.Now(); time.Since(began) < length; {
		must(0, json.Unmarshal(must(json.Marshal(pod)), &pod))
	}
}

//go:noinline
func sortFor(length time.Duration) {
	for began := time.Now(); time.Since(began) < length; {
		numbers := rand.Perm(500)
		sort.Slice(numbers, func(a, b int) bool { return numbers[a] < numbers[b] })
	}
}

//go:noinline
func nap(length time.Duration) { time.Sleep(length) }

//go:noinline
func receive(length time.Duration) { <-time.After(length) }

var gate sync.Mutex

//go:noinline
func passTheGate(length time.Duration) {
	gate.Lock()
	defer gate.Unlock()
	time.Sleep(length)
}

//go:noinline
func cheap() uint64 { return sink + 1 }

// spin touches neither the stack nor any other function.
//
//go:noinline
func spin(rounds int) {
	value := sink
	for round := 0; round < rounds; round++ {
		value = value*6364136223846793005 + 1
	}
	sink = value
}

//go:noinline
func loopAfterACheapCall(rounds int) {
	value := cheap()
	for round := 0; round < rounds; round++ {
		value = value*6364136223846793005 + 1
	}
	sink = value
}

// descend makes the stack grow. A collection between two calls shrinks it again.
//
//go:noinline
func descend(depth int, bottom func()) byte {
	var room [64]byte
	room[depth%len(room)] = byte(depth)
	if depth == 0 {
		bottom()
		return 0
	}
	return descend(depth-1, bottom) + room[sink%64]
}

const ms = time.Millisecond

// Each of these is one reconcile. The lengths vary, so that no two goroutines fall in step.
var reconciles = map[string]func(*stopwatch, *time.Time){
	"mix": func(watch *stopwatch, last *time.Time) {
		hashFor(vary(30 * ms))
		watch.lap("hashFor", last)
		nap(vary(20 * ms))
		watch.lap("nap", last)
		encodeFor(vary(3 * ms))
		watch.lap("encodeFor", last)
		receive(vary(10 * ms))
		watch.lap("receive", last)
	},
	"loops": func(watch *stopwatch, last *time.Time) {
		loopAfterACheapCall(60e6)
		watch.lap("loopAfterACheapCall", last)
		spin(30e6)
		watch.lap("spin", last)
		nap(vary(40 * ms))
		watch.lap("nap", last)
	},
	"recursion": func(watch *stopwatch, last *time.Time) {
		descend(rand.Intn(600), func() { sortFor(vary(20 * ms)) })
		began := *last
		watch.lap("descend", last)
		watch.lap("sortFor", &began)
		nap(vary(30 * ms))
		watch.lap("nap", last)
	},
	"crowd": func(watch *stopwatch, last *time.Time) {
		nap(vary(60 * ms))
		watch.lap("nap", last)
		passTheGate(ms)
		watch.lap("passTheGate", last)
		receive(vary(30 * ms))
		watch.lap("receive", last)
	},
	"compute": compute,
}

// compute calls its steps through function values, as a table of steps does.
func compute(watch *stopwatch, last *time.Time) {
	steps := []struct {
		name   string
		length time.Duration
		run    func(time.Duration)
	}{{"sortFor", 7 * ms, sortFor}, {"encodeFor", 7 * ms, encodeFor}, {"hashFor", 3 * ms, hashFor}}
	for _, step := range steps {
		step.run(vary(step.length))
		watch.lap(step.name, last)
	}
	spin(4e6)
	watch.lap("spin", last)
}

func vary(length time.Duration) time.Duration {
	return length/2 + time.Duration(rand.Int63n(int64(length)))
}

func startTimedController(name string, workers int) {
	queue, watch := workqueue.NewNamed(name), newStopwatch(name)
	for key := 0; key <= workers; key++ {
		queue.Add(fmt.Sprint("key-", key))
	}
	for range workers {
		go timedWorker(queue, watch, reconciles[name])
	}
}

func timedWorker(queue workqueue.Interface, watch *stopwatch, reconcile func(*stopwatch, *time.Time)) {
	for {
		key, _ := queue.Get()
		last := time.Now()
		reconcile(watch, &last)
		queue.Done(key)
		queue.Add(key)
	}
}

// startTimedInformer starts an informer of Pods whose transform, index and handler take time, and that has some to spare.
func startTimedInformer(isBusy bool) {
	changes := watch.NewFake()
	own, ofHandler := newStopwatch("pods"), newStopwatch("main.timedHandler")
	informer := cache.NewSharedIndexInformer(listAndWatch(&corev1.PodList{}, changes), &corev1.Pod{}, 0, cache.Indexers{
		"slow": func(any) ([]string, error) {
			last := time.Now()
			nap(vary(10 * ms))
			own.lap("nap", &last)
			return nil, nil
		},
	})
	must(0, informer.SetTransform(func(object any) (any, error) {
		last := time.Now()
		receive(vary(30 * ms))
		own.lap("receive", &last)
		return object, nil
	}))
	must(informer.AddEventHandler(&timedHandler{ofHandler}))
	go informer.Run(nil)
	for version := 1; isBusy; version++ {
		changes.Modify(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod", ResourceVersion: fmt.Sprint(version)}})
		time.Sleep(150 * ms)
		if version%10 == 0 {
			runtime.GC()
		}
	}
}

type timedHandler struct{ watch *stopwatch }

func (*timedHandler) OnAdd(any, bool) {}
func (*timedHandler) OnDelete(any)    {}
func (handler *timedHandler) OnUpdate(_, _ any) {
	last := time.Now()
	hashFor(vary(15 * ms))
	handler.watch.lap("hashFor", &last)
	nap(vary(45 * ms))
	handler.watch.lap("nap", &last)
}
