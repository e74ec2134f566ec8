// A zoo of controller faults, one a run: zoo -fault NAME. It prints "ready" once the fault is in place, and then a
// "truth" line every 2 s from its own counters. Only the faults in server.go need an API server (-kubeconfig).
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A fault sets itself up, and returns what tells its true state.
type fault func() (truth func() string)

var (
	faults  = map[string]fault{}
	forever = context.Background()
)

func main() {
	name := flag.String("fault", "none", "which fault; an unknown name lists them")
	page := flag.Int("metrics-port", 0, "serve /metrics on this loopback port")
	life := flag.Duration("life", 2*time.Minute, "exit after this long")
	flag.Parse()
	letSiblingsRead()
	start, ok := faults[*name]
	if !ok {
		fmt.Fprintln(os.Stderr, slices.Sorted(maps.Keys(faults)))
		os.Exit(2)
	}
	log.SetLogger(logr.Discard())
	time.AfterFunc(*life, func() { os.Exit(0) })
	if *page != 0 {
		go http.ListenAndServe(fmt.Sprint("127.0.0.1:", *page), promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	}
	truth := start()
	fmt.Println("ready")
	for range time.Tick(2 * time.Second) {
		fmt.Printf("truth %s goroutines=%d\n", truth(), runtime.NumGoroutine())
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func until(condition func() bool) {
	for !condition() {
		time.Sleep(20 * time.Millisecond)
	}
}

// letSiblingsRead lifts Yama's rule that only an ancestor may read a process. Without Yama it does nothing.
func letSiblingsRead() {
	const setTracer, anybody = 0x59616d61, ^uintptr(0)
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setTracer, anybody, 0)
}
