// heap says how many bytes of Go's heap the caches of real informers take.
//
// Usage: heap GROUP/VERSION/RESOURCE. It prints one line of JSON, with the bytes for each form.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func liveHeap() int64 {
	// Pools are emptied by the second collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// weigh syncs the informer, and returns how much of the heap is freed when its store is emptied.
func weigh(informer cache.SharedIndexInformer) int64 {
	go informer.RunWithContext(context.Background())
	cache.WaitForCacheSync(nil, informer.HasSynced)
	full := liveHeap()
	must(0, informer.GetStore().Replace(nil, ""))
	return full - liveHeap()
}

func main() {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	parts := strings.Split(os.Args[1], "/")
	resource := schema.GroupVersionResource{Group: parts[0], Version: parts[1], Resource: parts[2]}
	typed := informers.NewSharedInformerFactory(must(kubernetes.NewForConfig(config)), 0)
	untyped := dynamicinformer.NewDynamicSharedInformerFactory(must(dynamic.NewForConfig(config)), 0)
	partial := metadatainformer.NewFilteredSharedInformerFactory(
		must(metadata.NewForConfig(config)), 0, meta.NamespaceAll, nil)
	bytes := map[string]int64{
		"unstructured":  weigh(untyped.ForResource(resource).Informer()),
		"metadata only": weigh(partial.ForResource(resource).Informer()),
	}
	if builtIn, err := typed.ForResource(resource); err == nil {
		bytes["typed"] = weigh(builtIn.Informer())
	}
	fmt.Println(string(must(json.Marshal(bytes))))
}
