package main

import (
	"context"
	"runtime"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// startChurn starts an informer of Endpoints on a made-up watch, and collects garbage all the while.
// Its cache grows and shrinks. Each object's label "proof" repeats its name and version, so a torn read shows.
func startChurn(ctx context.Context) {
	changes := watch.NewFake()
	source := listAndWatch(&corev1.EndpointsList{}, changes)
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	informer := cache.NewSharedIndexInformer(source, &corev1.Endpoints{}, 0, indexers)
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { time.Sleep(time.Millisecond) }}))
	go informer.Run(ctx.Done())
	go func() {
		for version := 1; ; version++ {
			name := "churn-" + strconv.Itoa(version*7919%(100+version/50%5000))
			object := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{
				Namespace:       "space-" + name[len(name)-1:],
				Name:            name,
				ResourceVersion: strconv.Itoa(version),
				Labels:          map[string]string{"proof": name + "@" + strconv.Itoa(version)},
			}}
			if version%50 == 0 {
				changes.Delete(object)
				time.Sleep(5 * time.Millisecond)
			} else {
				changes.Modify(object)
			}
			if version%500 == 0 {
				runtime.GC()
			}
		}
	}()
}
