package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// slimSecret is what a transform keeps of a Secret.
type slimSecret struct {
	metav1.ObjectMeta `json:"metadata"`
	Password          string
}

// endpointsWithLogin has a typed Secret inside, whose kind is empty.
type endpointsWithLogin struct {
	metav1.ObjectMeta `json:"metadata"`
	Login             *corev1.Secret
}

// listAndWatch stands in for the API server.
func listAndWatch(list runtime.Object, changes watch.Interface) *cache.ListWatch {
	return &cache.ListWatch{
		ListFunc: func(metav1.ListOptions) (runtime.Object, error) { return list, nil },
		WatchFunc: func(options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, errors.New("no streaming lists")
			}
			return changes, nil
		},
	}
}

// runOnList runs an informer whose objects never change.
func runOnList(ctx context.Context, list, example runtime.Object, transform cache.TransformFunc) {
	informer := cache.NewSharedIndexInformer(listAndWatch(list, watch.NewFake()), example, 0, nil)
	must(0, informer.SetTransform(transform))
	go informer.Run(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
}

// cacheSecretsInOtherShapes starts three informers, each with one object, marsh/gate. Every value begins with CANARY.
func cacheSecretsInOtherShapes(ctx context.Context) {
	gate := metav1.ObjectMeta{Namespace: "marsh", Name: "gate"}
	secret := corev1.Secret{ObjectMeta: gate, StringData: map[string]string{"password": "CANARY-typed"}}
	runOnList(ctx, &corev1.SecretList{Items: []corev1.Secret{secret}}, &corev1.Secret{}, func(any) (any, error) {
		return &slimSecret{gate, "CANARY-slim"}, nil
	})
	endpoints := &corev1.EndpointsList{Items: []corev1.Endpoints{{ObjectMeta: gate}}}
	runOnList(ctx, endpoints, &corev1.Endpoints{}, func(any) (any, error) {
		return &endpointsWithLogin{gate, &secret}, nil
	})
	parcel := unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Parcel", "metadata": map[string]any{"namespace": "marsh", "name": "gate"},
		"manifests": []any{map[string]any{"kind": "Secret", "stringData": map[string]any{"password": "CANARY-nested"}}},
	}}
	runOnList(ctx, &unstructured.UnstructuredList{Items: []unstructured.Unstructured{parcel}}, &parcel, nil)
}
