package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Programs in plain client-go whose queue has no metrics, so that nothing counts their reconciles.
func init() {
	faults["spin-amid-edits"] = spinAmidEdits
	faults["few-limited-adds"] = fewLimitedAdds
	faults["unstarted-lister"] = func() func() string { return unstartedLister(30) }
	faults["unstarted-lister-many"] = func() func() string { return unstartedLister(1000) }
	faults["slow-from-the-start"] = slowFromTheStart
	faults["index-holds-workers"] = indexHoldsWorkers
	faults["outside-lock-holder"] = outsideLockHolder
	faults["fine-one-key"] = fineOneKey
	faults["fine-hot-child"] = fineHotChild
	faults["fine-fails-once"] = fineFailsOnce
	faults["slow-goroutine-leak"] = slowGoroutineLeak
}

func plainKeeper(sync func(string) error) *keeper {
	return &keeper{queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()), sync: sync}
}

// One key puts itself back, while other objects change.
func spinAmidEdits() func() string {
	p, k := newPond(500), plainKeeper(nil)
	k.sync = func(key string) error {
		if key == "marsh/newt-499" {
			waitForRain(5 * time.Millisecond)
			k.queue.Add(key)
		}
		return nil
	}
	k.follow(run(p.informer(nil))).start(2, k.processNextItem)
	go p.stir(5, false)
	return k.state
}

// No fault: every event is for the same key, which is therefore always in work.
func fineOneKey() func() string {
	p, k := newPond(50), plainKeeper(func(string) error { waitForRain(60 * time.Millisecond); return nil })
	must(run(p.informer(nil)).AddEventHandler(onChange(func(string) { k.queue.Add("marsh/all") })))
	k.start(2, k.processNextItem)
	go p.stir(20, false)
	return k.state
}

// No spin: one object changes many times between two surveys, and each change wakes another key.
func fineHotChild() func() string {
	p, k := newPond(1), plainKeeper(func(string) error { waitForRain(15 * time.Millisecond); return nil })
	must(run(p.informer(nil)).AddEventHandler(onChange(func(string) { k.queue.Add("marsh/parent") })))
	k.start(2, k.processNextItem)
	go p.stir(40, false)
	return k.state
}

// The handler enqueues through the rate limiter, at twice the rate that it lets through.
func fewLimitedAdds() func() string {
	p, k := newPond(100), plainKeeper(nothingToDo)
	must(run(p.informer(nil)).AddEventHandler(onChange(k.queue.AddRateLimited)))
	k.start(2, k.processNextItem)
	go p.stir(20, false)
	return k.state
}

// No fault of the handler: after each change, the first reconcile fails and its retry succeeds.
func fineFailsOnce() func() string {
	var hasFailed sync.Map
	p := newPond(100)
	k := plainKeeper(func(key string) error {
		if _, isRetry := hasFailed.LoadAndDelete(key); isRetry {
			return nil
		}
		hasFailed.Store(key, true)
		return errors.New("not yet")
	})
	k.follow(run(p.informer(nil))).start(2, k.processNextItem)
	go p.stir(12, false)
	return k.state
}

// Each reconcile reads a cache whose informer was never started.
func unstartedLister(objects int) func() string {
	idle := newPond(1).informer(nil)
	k := plainKeeper(func(key string) error {
		if _, exists, _ := idle.GetStore().GetByKey(key); !exists {
			return errors.New("not found")
		}
		return nil
	})
	k.follow(run(newPond(objects).informer(nil))).start(2, k.processNextItem)
	return k.state
}

// The transform is as slow as its events are frequent, and the first list takes half of a dump's time.
func slowFromTheStart() func() string {
	p := newPond(45)
	pods := p.informer(nil)
	check(pods.SetTransform(askAboutEachNewt))
	go pods.RunWithContext(forever)
	go p.stir(20, false)
	return func() string { return fmt.Sprint("synced=", pods.HasSynced()) }
}

func askAboutEachNewt(object any) (any, error) {
	waitForRain(100 * time.Millisecond)
	return object, nil
}

// The workers wait for the cache's lock, which a slow index function holds.
func indexHoldsWorkers() func() string {
	p := newPond(300)
	pods := run(p.informer(cache.Indexers{"weather": indexByWeather}))
	k := plainKeeper(func(key string) error { _, _, err := pods.GetStore().GetByKey(key); return err })
	k.follow(pods).start(2, k.processNextItem)
	// The informer takes many events as one batch, under one hold of the lock.
	for turn := range 300 {
		p.change(turn, false)
	}
	go p.stir(40, false)
	go every(time.Second, func() { k.queue.Add("marsh/newt-3") })
	return k.state
}

func indexByWeather(object any) ([]string, error) {
	if object.(*core.Pod).ResourceVersion != "1" {
		waitForRain(60 * time.Millisecond)
	}
	return nil, nil
}

// A goroutine that is neither a worker nor a handler hangs while it has the lock.
func outsideLockHolder() func() string {
	var lock sync.Mutex
	lock.Lock()
	go runAground()
	k := plainKeeper(func(string) error { lock.Lock(); defer lock.Unlock(); return nil })
	k.follow(run(newPond(20).informer(nil))).start(3, k.processNextItem)
	return k.state
}

// The goroutines take too little memory for a finding.
func slowGoroutineLeak() func() string {
	run(newPond(10).informer(nil))
	go every(20*time.Millisecond, func() { go runAground() })
	return nothingToTell
}
