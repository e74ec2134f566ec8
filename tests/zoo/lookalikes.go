package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Healthy programs, each of which looks much like one of the faults.
func init() {
	faults["fine-standby"] = fineStandby
	faults["fine-many-handlers"] = fineManyHandlers
	faults["fine-contended-lock"] = fineContendedLock
	faults["fine-dispatcher"] = fineDispatcher
	faults["fine-short-timer"] = fineShortTimer
	faults["fine-hot-key"] = fineHotKey
	faults["fine-timer-wait"] = fineTimerWait
	faults["fine-slow-start"] = fineSlowStart
	faults["fine-two-halves"] = fineTwoHalves
	faults["fine-flaky"] = fineFlaky
	faults["fine-ticker"] = fineTicker
	faults["fine-deadline"] = fineDeadline
}

// takenLock is a lease that somebody else keeps renewing.
type takenLock struct{ resourcelock.Interface }

func (takenLock) Identity() string { return "standby" }
func (takenLock) Describe() string { return "marsh/warden" }
func (takenLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: "leader", LeaseDurationSeconds: 60}, []byte(time.Now().String()), nil
}

func awaitElection(lead func(context.Context)) {
	go leaderelection.RunOrDie(forever, leaderelection.LeaderElectionConfig{
		Lock: takenLock{}, LeaseDuration: time.Minute, RenewDeadline: 30 * time.Second, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	})
}

// The handlers run, and the workers wait for the lease. The queue has each key once.
func fineStandby() func() string {
	p := newPond(500)
	k := newKeeper(nothingToDo).follow(run(p.informer(nil)))
	awaitElection(func(context.Context) { k.start(2, k.processNextItem) })
	go p.stir(20, false)
	return k.state
}

// The start-up adds one handler 2,001 times, and then no more.
func fineManyHandlers() func() string {
	p := newPond(5)
	pods := run(p.informer(nil))
	for range 2001 {
		check(subscribeOnEverySync(pods))
	}
	go p.stir(1, false)
	return func() string { return "handlers=2001" }
}

// Four workers and a handler take turns at one lock, so that some of them are always parked on it.
func fineContendedLock() func() string {
	var lock sync.Mutex
	hold := func(string) error {
		lock.Lock()
		defer lock.Unlock()
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	p := newPond(8)
	k := newKeeper(hold).follow(run(p.informer(nil)))
	k.start(4, k.processNextItem)
	go p.stir(40, false)
	return k.state
}

// One goroutine takes the keys, and starts another for each, which calls Done.
func fineDispatcher() func() string {
	p := newPond(6)
	k := newKeeper(nothingToDo).follow(run(p.informer(nil)))
	go func() {
		for {
			key, _ := k.queue.Get()
			go func() {
				defer k.queue.Done(key)
				waitForRain(time.Minute)
			}()
		}
	}()
	return k.state
}

func fineShortTimer() func() string {
	return reconciling(200, 2, func(reconcile.Request) reconcile.Result {
		return reconcile.Result{RequeueAfter: 500 * time.Millisecond}
	})
}

// One key is always in work, because its events never stop. The queue keeps no times.
func fineHotKey() func() string {
	p := newPond(1)
	k := newKeeper(func(string) error { waitForRain(100 * time.Millisecond); return nil }).follow(run(p.informer(nil)))
	k.start(2, k.processNextItem)
	go p.stir(30, false)
	return k.state
}

func fineTimerWait() func() string {
	return reconciling(30, 4, func(request reconcile.Request) reconcile.Result {
		if request.Name == "newt-3" {
			select {
			case <-time.After(5 * time.Minute):
			case <-make(chan bool):
			}
		}
		return reconcile.Result{}
	})
}

// The workers wait for a list that takes a minute.
func fineSlowStart() func() string {
	k := newKeeper(nothingToDo).follow(run(newPond(50).informer(nil)))
	large := newPond(50)
	large.Lock()
	time.AfterFunc(time.Minute, large.Unlock)
	late := large.informer(nil)
	go late.RunWithContext(forever)
	go waitForInformerNobodyStarted(late, k)
	return k.state
}

// Two large caches of one type hold different objects.
func fineTwoHalves() func() string {
	for _, half := range []string{"north", "south"} {
		p := newPond(1000)
		p.padding = 16 << 10
		informer := p.informer(nil)
		check(informer.SetTransform(func(object any) (any, error) {
			object.(*core.Pod).Namespace = half
			return object, nil
		}))
		must(run(informer).AddEventHandler(cache.ResourceEventHandlerFuncs{}))
	}
	return func() string { return "halves=2" }
}

// Every fifth reconcile fails, and its retry succeeds.
func fineFlaky() func() string {
	var calls atomic.Int64
	p := newPond(100)
	k := newKeeper(func(string) error {
		if calls.Add(1)%5 == 0 {
			return errors.New("try again")
		}
		return nil
	}).follow(run(p.informer(nil)))
	k.start(2, k.processNextItem)
	go p.stir(30, false)
	return func() string { return fmt.Sprint("calls=", calls.Load()) }
}

// A ticker adds one key four times a second, and the worker is idle between its turns.
func fineTicker() func() string {
	run(newPond(1).informer(nil))
	k := newKeeper(func(string) error { waitForRain(150 * time.Millisecond); return nil })
	k.start(1, k.processNextItem)
	go func() {
		for range time.Tick(250 * time.Millisecond) {
			k.queue.Add("all")
		}
	}()
	return k.state
}

func fineDeadline() func() string {
	return reconciling(30, 4, func(request reconcile.Request) reconcile.Result {
		if request.Name == "newt-3" {
			ctx, cancel := context.WithTimeout(forever, 5*time.Minute)
			defer cancel()
			select {
			case <-ctx.Done():
			case <-make(chan bool):
			}
		}
		return reconcile.Result{}
	})
}
