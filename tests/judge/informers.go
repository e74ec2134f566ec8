package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// events is how many adds and updates the ConfigMaps' listeners were sent.
var events atomic.Int64

// ledger is locked for good.
var ledger sync.Mutex

func count(any) {
	events.Add(1)
}

func countUpdate(old, new any) {
	// A resync goes only to the listener that asked for it.
	if old != new {
		events.Add(1)
	}
}

func bookKeeper(any) {
	ledger.Lock()
}

type auditor struct{}

func (*auditor) OnAdd(any, bool) {}
func (*auditor) OnDelete(any)    {}
func (*auditor) OnUpdate(_, _ any) {
	time.Sleep(200 * time.Millisecond)
}

func blockTheQueue(any) {
	select {}
}

func bystander(any) {}

// addBystanders gives an informer 600 more listeners, one after the other.
func addBystanders(informer cache.SharedIndexInformer) {
	for range 600 {
		must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: bystander}))
		time.Sleep(5 * time.Millisecond)
	}
}

func byTeam(object any) ([]string, error) {
	if team, found := object.(*corev1.ConfigMap).Labels["team"]; found {
		return []string{team}, nil
	}
	return nil, nil
}

// startInformers starts one informer of each sort, and returns that of the ConfigMaps.
func startInformers(ctx context.Context, config *rest.Config, client kubernetes.Interface, namespace string) cache.SharedIndexInformer {
	ledger.Lock()
	factory := informers.NewSharedInformerFactoryWithOptions(client, time.Hour, informers.WithNamespace(namespace))
	maps := factory.Core().V1().ConfigMaps().Informer()
	must(0, maps.AddIndexers(cache.Indexers{"team": byTeam}))
	counter := cache.ResourceEventHandlerFuncs{AddFunc: count, UpdateFunc: countUpdate}
	must(maps.AddEventHandlerWithResyncPeriod(counter, 10*time.Minute))
	must(maps.AddEventHandlerWithResyncPeriod(&auditor{}, 0))
	must(maps.AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(any) bool { return true },
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: bookKeeper},
	}))
	factory.Core().V1().Secrets().Informer()
	factory.Apps().V1().Deployments().Informer()
	factory.Start(ctx.Done())

	deployments := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	untyped := dynamicinformer.NewFilteredDynamicInformer(must(dynamic.NewForConfig(config)), deployments, namespace, 0, nil, nil)
	go untyped.Informer().Run(ctx.Done())
	secrets := schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	partial := metadatainformer.NewFilteredMetadataInformer(must(metadata.NewForConfig(config)), secrets, namespace, 0, nil, nil)
	go partial.Informer().Run(ctx.Done())

	accounts := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "serviceaccounts", namespace, fields.Everything())
	_, unshared := cache.NewInformer(accounts, &corev1.ServiceAccount{}, 0, cache.ResourceEventHandlerFuncs{AddFunc: blockTheQueue})
	go unshared.Run(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return maps
}
