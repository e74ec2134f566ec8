// A controller on the oldest Go and client-go that are supported. It caches 30 pods in 3 buckets. One handler hangs on
// the first of them, the worker hangs on marsh/newt-3, and marsh/late waits for an hour.
package main

import (
	"fmt"
	goruntime "runtime"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

func list(meta.ListOptions) (runtime.Object, error) {
	pods := &core.PodList{ListMeta: meta.ListMeta{ResourceVersion: "1"}}
	for i := 0; i < 30; i++ {
		labels := map[string]string{"reed": fmt.Sprint(i % 3)}
		name := meta.ObjectMeta{Namespace: "marsh", Name: fmt.Sprint("newt-", i), ResourceVersion: "1", Labels: labels}
		pods.Items = append(pods.Items, core.Pod{ObjectMeta: name})
	}
	return pods, nil
}

func byReed(object any) ([]string, error) { return []string{object.(*core.Pod).Labels["reed"]}, nil }

func neverReturn(any) { select {} }

type keeper struct {
	queue workqueue.RateLimitingInterface
}

func (k *keeper) enqueue(object any) { k.queue.Add("marsh/" + object.(*core.Pod).Name) }

func (k *keeper) tend() {
	for {
		key, _ := k.queue.Get()
		if key == "marsh/newt-3" {
			select {}
		}
		k.queue.Done(key)
	}
}

func main() {
	// This lifts Yama's rule that only an ancestor may read a process.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, 0x59616d61, ^uintptr(0), 0)
	quiet := func(meta.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	source := &cache.ListWatch{ListFunc: list, WatchFunc: quiet}
	pods := cache.NewSharedIndexInformer(source, &core.Pod{}, 0, cache.Indexers{"by-reed": byReed})
	k := &keeper{workqueue.NewRateLimitingQueue(workqueue.DefaultControllerRateLimiter())}
	pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: k.enqueue})
	pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: neverReturn})
	go pods.Run(make(chan struct{}))
	go k.tend()
	k.queue.AddAfter("marsh/late", time.Hour)
	for !pods.HasSynced() || k.queue.Len() != 26 {
		time.Sleep(20 * time.Millisecond)
	}
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	fmt.Printf("truth live=%d goroutines=%d\n", stats.HeapAlloc, goruntime.NumGoroutine())
	fmt.Println("ready")
	time.Sleep(5 * time.Minute)
}
