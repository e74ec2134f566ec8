// A controller for the tests of attach, with one quick, one slow and one deadlocked handler.
//
// Usage: target NAMESPACE METRICS_ADDRESS PPROF_ADDRESS
//
// With the namespace "-" it is the program of logging.go.
package main

import (
	"context"
	"log"
	"os"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var held sync.Mutex

func quickHandler(any) {}

func slowHandler(any) { time.Sleep(300 * time.Millisecond) }

// It is called by controller-runtime's own handler, whose frames come first.
func deadlockedHandler(context.Context, client.Object) []reconcile.Request {
	held.Lock()
	defer held.Unlock()
	return nil
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if os.Args[1] == "-" {
		runLoggingClosure(os.Args[2], os.Args[3])
	}
	held.Lock()
	ctx, period := ctrl.SetupSignalHandler(), time.Second
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache:            cache.Options{SyncPeriod: &period, DefaultNamespaces: map[string]cache.Config{os.Args[1]: {}}},
		Metrics:          metrics.Options{BindAddress: os.Args[2]},
		PprofBindAddress: os.Args[3],
	})
	must(err)
	informer, err := manager.GetCache().GetInformer(ctx, &core.ConfigMap{})
	must(err)
	for _, handle := range []func(any){quickHandler, slowHandler} {
		_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    handle,
			UpdateFunc: func(_, object any) { handle(object) },
		})
		must(err)
	}
	nothing := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, nil
	})
	must(ctrl.NewControllerManagedBy(manager).Named("maps").For(&core.ConfigMap{}).Complete(nothing))
	stuck := handler.EnqueueRequestsFromMapFunc(deadlockedHandler)
	must(ctrl.NewControllerManagedBy(manager).Named("stuck").Watches(&core.ConfigMap{}, stuck).Complete(nothing))
	must(manager.Start(ctx))
}
