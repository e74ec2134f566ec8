package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

func init() {
	faults["loop-ends"] = loopEnds
	faults["limited-adds"] = limitedAdds
	faults["self-add"] = selfAdd
	faults["two-lanes"] = twoLanes
	faults["lock-holder"] = lockHolder
	faults["all-failing"] = allFailing
	faults["busy-never-done"] = busyNeverDone
	faults["lock-cycle-and-poll"] = func() func() string { patientWait(); return lockCycle() }
	faults["nested-read-lock"] = nestedReadLock
}

// The worker's loop ends after each key, and wait.Until starts it again a second later.
func loopEnds() func() string {
	k := newKeeper(nothingToDo).follow(run(newPond(200).informer(nil)))
	k.start(1, func() bool { return !k.processNextItem() })
	return k.state
}

// The handler enqueues through the rate limiter, which lets 10 keys a second through.
func limitedAdds() func() string {
	p, k := newPond(500), newKeeper(nothingToDo)
	must(run(p.informer(nil)).AddEventHandler(onChange(k.queue.AddRateLimited)))
	k.start(2, k.processNextItem)
	go p.stir(50, false)
	return k.state
}

// A sync puts its own key back on a queue that keeps no times.
func selfAdd() func() string {
	k := newKeeper(nil)
	k.sync = func(key string) error {
		if key == "marsh/newt-3" {
			time.Sleep(5 * time.Millisecond)
			k.queue.Add(key)
		}
		return nil
	}
	k.follow(run(newPond(50).informer(nil))).start(2, k.processNextItem)
	return k.state
}

// One queue feeds another. The second has no goroutine of its own, and both of its workers hang.
type lanes struct {
	fast, consumer workqueue.TypedInterface[string]
}

type ferry struct {
	name  string
	lanes *lanes
}

//go:noinline
func runAground() { select {} }

//go:noinline
func (f *ferry) cross() {
	for {
		key, _ := f.lanes.consumer.Get()
		runAground()
		f.lanes.consumer.Done(key)
	}
}

func (l *lanes) feed() {
	for {
		key, _ := l.fast.Get()
		l.consumer.Add(key)
		l.fast.Done(key)
	}
}

func twoLanes() func() string {
	f := &ferry{"ferry", &lanes{workqueue.NewTyped[string](), workqueue.NewTyped[string]()}}
	must(run(newPond(502).informer(nil)).AddEventHandler(onChange(f.lanes.fast.Add)))
	go f.lanes.feed()
	go f.cross()
	go f.cross()
	until(func() bool { return f.lanes.consumer.Len() == 500 })
	return func() string { return fmt.Sprint("waiting=", f.lanes.consumer.Len()) }
}

// One worker hangs while it holds a lock. The other workers and a handler wait for that lock, which is no deadlock.
func lockHolder() func() string {
	var lock sync.Mutex
	work := func(key string) error {
		lock.Lock()
		defer lock.Unlock()
		if key == "marsh/newt-3" {
			runAground()
		}
		return nil
	}
	p := newPond(50)
	pods := run(p.informer(nil))
	k := newKeeper(work).follow(pods)
	must(pods.AddEventHandler(onChange(func(string) { check(work("")) })))
	k.start(3, k.processNextItem)
	go p.stir(20, false)
	return k.state
}

// Every reconcile fails, so that the keys are in the rate limiter for a good reason.
func allFailing() func() string {
	p := newPond(60)
	k := newKeeper(func(string) error { return errors.New("no reed") }).follow(run(p.informer(nil)))
	k.start(2, k.processNextItem)
	go p.stir(200, false)
	return k.state
}

// The one worker leaves out Done for a key, and is never idle.
func busyNeverDone() func() string {
	p := newPond(10)
	k := newKeeper(func(string) error { waitForRain(50 * time.Millisecond); return nil }).follow(run(p.informer(nil)))
	k.start(1, k.processNextButSkipDone)
	go p.stir(50, false)
	until(func() bool { return k.synced.Load() >= 10 })
	return k.state
}

// The worker takes a read lock twice, and a handler asks for the write lock in between.
type table struct{ sync.RWMutex }

func (t *table) readTwice(string) error {
	t.RLock()
	defer t.RUnlock()
	waitForRain(200 * time.Millisecond)
	t.RLock()
	defer t.RUnlock()
	return nil
}

func (t *table) write(string) {
	t.Lock()
	defer t.Unlock()
}

func nestedReadLock() func() string {
	p, t := newPond(10), &table{}
	pods := run(p.informer(nil))
	must(pods.AddEventHandler(onChange(t.write)))
	k := newKeeper(t.readTwice).follow(pods)
	k.start(1, k.processNextItem)
	go p.stir(20, false)
	return k.state
}
