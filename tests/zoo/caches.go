package main

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

func init() {
	faults["informer-leak"] = informerLeak
	faults["index-cycle"] = indexCycle
	faults["slow-transform"] = slowTransform
	faults["map-race"] = mapRace
	faults["fine-own-parts"] = fineOwnParts
	faults["fine-wrappers"] = fineWrappers
	faults["fine-storm"] = fineStorm
	faults["fine-exec"] = fineExec
}

func watchAgainOnEverySync(string) error {
	go newPond(3).informer(nil).RunWithContext(forever)
	return nil
}

func informerLeak() func() string {
	p := newPond(20)
	k := newKeeper(watchAgainOnEverySync).follow(run(p.informer(nil)))
	k.start(1, k.processNextItem)
	go p.stir(5, false)
	return k.state
}

// An index function takes a lock under the cache's, and a worker reads the cache under that lock.
type register struct {
	sync.Mutex
	pods  cache.Store
	armed chan bool
}

func (r *register) indexUnderLock(object any) ([]string, error) {
	if object.(*core.Pod).ResourceVersion != "1" {
		r.armed <- true
		r.Lock()
		defer r.Unlock()
	}
	return nil, nil
}

func (r *register) readUnderLock(key string) error {
	r.Lock()
	defer r.Unlock()
	<-r.armed
	_, _, err := r.pods.GetByKey(key)
	return err
}

func indexCycle() func() string {
	p, r := newPond(50), &register{armed: make(chan bool)}
	pods := run(p.informer(cache.Indexers{"registered": r.indexUnderLock}))
	r.pods = pods.GetStore()
	k := newKeeper(r.readUnderLock).follow(pods)
	k.start(1, k.processNextItem)
	go p.stir(20, false)
	return k.state
}

func lookUpEachNewt(object any) (any, error) {
	if object.(*core.Pod).ResourceVersion != "1" {
		time.Sleep(20 * time.Millisecond)
	}
	return object, nil
}

func slowTransform() func() string {
	p := newPond(200)
	pods := p.informer(nil)
	check(pods.SetTransform(lookUpEachNewt))
	run(pods)
	go p.stir(100, false)
	return func() string { return fmt.Sprint("cache-behind=", p.behind(pods)) }
}

// Two workers write to the labels of one cached object, which ends the program.
func scribbleOnLabels(pod *core.Pod) {
	for round := 0; ; round++ {
		pod.Labels[fmt.Sprint(round%100)] = "seen"
	}
}

func mapRace() func() string {
	pods := run(newPond(2).informer(nil))
	first := pods.GetStore().List()[0].(*core.Pod)
	k := newKeeper(func(string) error { scribbleOnLabels(first); return nil }).follow(pods)
	k.start(2, k.processNextItem)
	return k.state
}

// tally is a store of the program's own.
type tally struct{ cache.ReflectorStore }

func (tally) Replace([]any, string) error { return nil }

// No fault: a reflector that feeds a store of its own, and a RetryWatcher, beside an informer.
func fineOwnParts() func() string {
	p := newPond(10)
	run(p.informer(nil))
	source := &cache.ListWatch{ListFunc: p.list, WatchFunc: func(meta.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }}
	must(watchtools.NewRetryWatcherWithContext(forever, "1", source))
	source = &cache.ListWatch{ListFunc: p.list, WatchFunc: p.watch}
	go cache.NewReflector(source, &core.Pod{}, tally{}, 0).RunWithContext(forever)
	return func() string { return "parts=3" }
}

// No fault: the user's functions are inside wrappers of the program's own.
type blocking struct{ work func(any) }

func (b *blocking) OnAdd(object any, _ bool) { b.work(object) }
func (b *blocking) OnUpdate(_, object any)   { b.work(object) }
func (b *blocking) OnDelete(object any)      { b.work(object) }

type counting struct {
	cache.ResourceEventHandler
	events, errors, retries int
}

type herder struct{ herded int }

//go:noinline
func (h *herder) herd(any) { h.herded++ }

func fineWrappers() func() string {
	pods := run(newPond(3).informer(nil))
	must(pods.AddEventHandler(&blocking{new(herder).herd}))
	must(pods.AddEventHandler(&counting{ResourceEventHandler: cache.ResourceEventHandlerFuncs{UpdateFunc: noticeNewtAgain}}))
	must(pods.AddEventHandler(onChange(func(string) {})))
	return func() string { return "handlers=3" }
}

// No fault: 5,000 objects change 30,000 times a second.
func fineStorm() func() string {
	p := newPond(5000)
	run(p.informer(nil))
	go p.stir(30000, false)
	return func() string { return fmt.Sprint("version=", p.version.Load()) }
}

// No fault: on SIGUSR1, the process replaces itself with a program that has other objects.
func fineExec() func() string {
	run(newPond(7).informer(nil))
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		check(syscall.Exec(must(os.Executable()), []string{"zoo", "-fault", "none"}, os.Environ()))
	}()
	return func() string { return "objects=7" }
}
