// The client-go side of the benchmark, and the canned server that both sides read.
//
// Usage: peer ROLE SELECTOR NUMBER, or peer serve FILE ADDRESS. A role prints its figures as one line of JSON.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func report(figures map[string]float64) { fmt.Println(string(must(json.Marshal(figures)))) }

func byLabel(key string) cache.IndexFunc {
	return func(object any) ([]string, error) {
		if value, has := object.(meta.Object).GetLabels()[key]; has {
			return []string{value}, nil
		}
		return nil, nil
	}
}

func connect() *kubernetes.Clientset {
	return kubernetes.NewForConfigOrDie(must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))))
}

// synced starts an informer with two label indexes, and returns the moment that it has synced.
func synced(selector string, maps bool, prepare func(cache.SharedIndexInformer)) cache.SharedIndexInformer {
	tweak := informers.WithTweakListOptions(func(options *meta.ListOptions) { options.LabelSelector = selector })
	types := informers.NewSharedInformerFactoryWithOptions(connect(), 0, tweak).Core().V1()
	informer := types.Pods().Informer()
	if maps {
		informer = types.ConfigMaps().Informer()
	}
	must(0, informer.AddIndexers(cache.Indexers{"app": byLabel("app"), "team": byLabel("team")}))
	prepare(informer)
	go informer.RunWithContext(context.Background())
	for !informer.HasSynced() {
		time.Sleep(5 * time.Millisecond)
	}
	return informer
}

// updates waits until each listener has heard that many updates.
func updates(selector string, listeners, each int) {
	var all sync.WaitGroup
	var caughtUp []cache.InformerSynced
	all.Add(listeners)
	synced(selector, false, func(informer cache.SharedIndexInformer) {
		for range listeners {
			heard := 0
			listener := must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, object any) {
				if object.(*core.Pod).Labels["app"] != "" {
					heard++
				}
				if heard == each {
					all.Done()
				}
			}}))
			caughtUp = append(caughtUp, listener.HasSynced)
		}
	})
	cache.WaitForCacheSync(nil, caughtUp...)
	started := time.Now()
	if parse(selector)["events"] > 0 {
		must(connect().RESTClient().Get().AbsPath("/start").DoRaw(context.Background()))
	}
	all.Wait()
	report(map[string]float64{"rate": float64(each) / time.Since(started).Seconds()})
}

// count answers each line of its input with the count so far.
func count(heard *atomic.Int64, selector string, prepare func(cache.SharedIndexInformer)) {
	// Under Yama, the explorer may read this process only if it says so.
	const setTracer, anybody = 0x59616d61, ^uintptr(0)
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setTracer, anybody, 0)
	synced(selector, false, prepare)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(heard.Load())
	}
}

// crowd gives an informer 200 listeners, which feed 10 workqueues with 10 workers each. A reconcile encodes its pod,
// sleeps for the pause, and adds its key again, so that every worker is always busy.
func crowd(reconciles *atomic.Int64, pause time.Duration) func(cache.SharedIndexInformer) {
	return func(informer cache.SharedIndexInformer) {
		for range 10 {
			queue := workqueue.NewTyped[string]()
			enqueue := func(_, pod any) { queue.Add(must(cache.MetaNamespaceKeyFunc(pod))) }
			for range 20 {
				must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: enqueue}))
			}
			for range 10 {
				go worker(queue, informer.GetStore(), reconciles, pause)
			}
		}
	}
}

func worker(queue workqueue.TypedInterface[string], pods cache.Store, reconciles *atomic.Int64, pause time.Duration) {
	for {
		key, _ := queue.Get()
		pod, _, _ := pods.GetByKey(key)
		must(json.Marshal(pod))
		time.Sleep(pause)
		reconciles.Add(1)
		queue.Done(key)
		queue.Add(key)
	}
}

func micro(selector string, rounds int) {
	indexer := synced(selector, false, func(cache.SharedIndexInformer) {}).GetIndexer()
	values, keys := indexer.ListIndexFuncValues("app"), indexer.ListKeys()
	started, found := time.Now(), 0
	for at := range rounds {
		found += len(must(indexer.ByIndex("app", values[at%len(values)])))
	}
	lookups := float64(rounds) / time.Since(started).Seconds()

	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	started = time.Now()
	for at := 0; at < rounds; at += 100 {
		for offset := range 100 {
			queue.Add(keys[(at+offset)%len(keys)])
		}
		for range 100 {
			key, _ := queue.Get()
			queue.Done(key)
		}
	}
	report(map[string]float64{"lookups": lookups, "found": float64(found), "keys": float64(rounds) / time.Since(started).Seconds()})
}

func main() {
	role, selector := os.Args[1], os.Args[2]
	if role == "serve" {
		serve(os.Args[2], os.Args[3])
	}
	number := must(strconv.Atoi(os.Args[3]))
	switch role {
	case "sync", "maps":
		informer := synced(selector, role == "maps", func(cache.SharedIndexInformer) {})
		report(map[string]float64{"objects": float64(len(informer.GetStore().ListKeys()))})
	case "relist":
		updates(selector, 1, number)
	case "events":
		updates(selector, number, parse(selector)["events"])
	case "count":
		var heard atomic.Int64
		count(&heard, selector, func(informer cache.SharedIndexInformer) {
			must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, _ any) { heard.Add(1) }}))
		})
	case "crowd":
		var reconciles atomic.Int64
		count(&reconciles, selector, crowd(&reconciles, time.Duration(number)*time.Millisecond))
	case "micro":
		micro(selector, number)
	default:
		log.Fatalf("there is no role %s", role)
	}
}
