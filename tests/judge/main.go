// The judge is a controller that knows nothing of kinformer, and says over HTTP what its own informers hold.
// One source builds on every version of Go and client-go that is tested, so it uses some deprecated names.
//
// Usage: judge NAMESPACE TRUTH_ADDRESS METRICS_ADDRESS
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// letSiblingsRead lifts Yama's rule that only an ancestor may read a process. Without Yama it does nothing.
func letSiblingsRead() {
	const setTracer, anybody = 0x59616d61, ^uintptr(0)
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setTracer, anybody, 0)
}

func answer(path string, value func() any) {
	http.HandleFunc(path, func(writer http.ResponseWriter, _ *http.Request) {
		must(writer.Write(must(json.Marshal(value()))))
	})
}

func main() {
	letSiblingsRead()
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	namespace := os.Args[1]
	if trial := os.Getenv("TRIAL"); trial != "" {
		runTrial(context.Background(), trial, namespace)
	}
	config := ctrl.GetConfigOrDie()
	client := must(kubernetes.NewForConfig(config))
	ctx := ctrl.SetupSignalHandler()
	if os.Getenv("STANDBY") != "" {
		standBy(os.Args[2])
	}
	maps := startInformers(ctx, config, client, namespace)
	queue := startWorkqueue()
	startManager(ctx, config, namespace, os.Args[3])

	answer("/truth", func() any {
		return map[string]any{
			"keys":    maps.GetStore().ListKeys(),
			"version": maps.LastSyncResourceVersion(),
			"teams":   buckets(maps.GetIndexer(), "team"),
			"events":  events.Load(),
			"waiting": queue.Len(),
		}
	})
	late, stop := context.WithCancel(ctx)
	defer stop()
	answer("/start", func() any { return weighPods(late, client, namespace) })
	answer("/stop", func() any { stop(); return true })
	answer("/hide", func() any {
		_, _, failure := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0)
		return failure == 0
	})
	answer("/secrets", func() any { cacheSecretsInOtherShapes(ctx); return true })
	answer("/churn", func() any { startChurn(ctx); return true })
	answer("/listen", func() any { go addBystanders(maps); return true })
	go func() { panic(http.ListenAndServe(os.Args[2], nil)) }()
	fmt.Println("the judge is in session")
	<-ctx.Done()
}

// standBy starts no informer, as a replica that is not the leader.
func standBy(address string) {
	panic(http.ListenAndServe(address, nil))
}

func buckets(indexer cache.Indexer, index string) map[string]int {
	sizes := map[string]int{}
	for _, value := range indexer.ListIndexFuncValues(index) {
		sizes[value] = len(must(indexer.IndexKeys(index, value)))
	}
	return sizes
}

// weighPods starts an informer, and returns by how many bytes that has grown the heap.
func weighPods(ctx context.Context, client kubernetes.Interface, namespace string) uint64 {
	// What decoding allocates only the first time is no part of a cache.
	must(client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{}))
	before := liveHeap()
	factory := informers.NewSharedInformerFactoryWithOptions(client, time.Hour, informers.WithNamespace(namespace))
	factory.Core().V1().Pods().Informer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return liveHeap() - before
}

func liveHeap() uint64 {
	// Pools are emptied by the second collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
