package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// startWorkqueue starts client-go's queue with three keys, and one worker that never finishes the first.
func startWorkqueue() workqueue.RateLimitingInterface {
	queue := workqueue.NewNamedRateLimitingQueue(workqueue.DefaultControllerRateLimiter(), "invoices")
	for _, key := range []string{"shop/first", "shop/second", "shop/third"} {
		queue.Add(key)
	}
	go func() {
		for processNextInvoice(queue) {
		}
	}()
	return queue
}

func processNextInvoice(queue workqueue.RateLimitingInterface) bool {
	key, isShutDown := queue.Get()
	defer queue.Done(key)
	time.Sleep(time.Hour)
	return !isShutDown
}

func reconcileQuota(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	<-ctx.Done()
	return reconcile.Result{}, nil
}

// startManager starts a controller of ResourceQuotas with two workers, which never finish a key.
func startManager(ctx context.Context, config *rest.Config, namespace, metrics string) {
	ctrl.SetLogger(zap.New())
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Metrics: server.Options{BindAddress: metrics},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	}))
	builder := ctrl.NewControllerManagedBy(manager).Named("quotas").For(&corev1.ResourceQuota{})
	builder = builder.WithOptions(controller.Options{MaxConcurrentReconciles: 2})
	must(0, builder.Complete(reconcile.Func(reconcileQuota)))
	go func() { must(0, manager.Start(ctx)) }()
}
