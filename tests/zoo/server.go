package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	managed "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// These faults need a throw-away control plane. They write in the namespaces marsh and bog, and make a role for the user marsh-warden.
func init() {
	faults["forbidden-get"] = forbiddenGet
	faults["late-informer"] = lateInformer
	faults["mutated-cache"] = mutatedCache
	faults["throttled"] = throttled
}

// seed makes 40 ConfigMaps, and returns an admin's config. controller-runtime defines the flag.
func seed() *rest.Config {
	path := flag.Lookup("kubeconfig").Value.String()
	if path == "" {
		panic("this fault needs -kubeconfig")
	}
	config := must(clientcmd.BuildConfigFromFlags("", path))
	quick := rest.CopyConfig(config)
	quick.QPS = -1
	admin := must(client.New(quick, client.Options{}))
	name := meta.ObjectMeta{Name: "marsh-warden"}
	objects := []client.Object{
		&core.Namespace{ObjectMeta: meta.ObjectMeta{Name: "marsh"}},
		&rbac.ClusterRole{ObjectMeta: name, Rules: []rbac.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, Verbs: []string{"get"}},
		}},
		&rbac.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbac.RoleRef{Kind: "ClusterRole", Name: name.Name}, Subjects: []rbac.Subject{{Kind: "User", Name: name.Name}}},
	}
	for i := range 40 {
		objects = append(objects, &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Namespace: "marsh", Name: fmt.Sprint("reed-", i)}, Data: map[string]string{"height": "1"}})
	}
	for _, object := range objects {
		check(client.IgnoreAlreadyExists(admin.Create(forever, object)))
	}
	return config
}

// A cached Get starts an informer of a type that the program may not list, and waits for it for ever.
type accountant struct {
	client.Client
	began, ended atomic.Int64
}

func (a *accountant) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	a.began.Add(1)
	defer a.ended.Add(1)
	return ctrl.Result{}, client.IgnoreNotFound(a.getUnlistableAccount(ctx, request))
}

func (a *accountant) getUnlistableAccount(ctx context.Context, request ctrl.Request) error {
	return a.Get(ctx, request.NamespacedName, &core.ServiceAccount{})
}

func forbiddenGet() func() string {
	config := seed()
	config.Impersonate.UserName = "marsh-warden"
	manager := must(ctrl.NewManager(config, ctrl.Options{Metrics: server.Options{BindAddress: "0"}}))
	a := &accountant{Client: manager.GetClient()}
	check(ctrl.NewControllerManagedBy(manager).For(&core.ConfigMap{}).Complete(a))
	go manager.Start(forever)
	until(func() bool { return a.began.Load() > 0 })
	return func() string { return fmt.Sprintf("began=%d ended=%d", a.began.Load(), a.ended.Load()) }
}

func factory() (*kubernetes.Clientset, informers.SharedInformerFactory, cache.SharedIndexInformer) {
	clients := must(kubernetes.NewForConfig(seed()))
	f := informers.NewSharedInformerFactoryWithOptions(clients, 0, informers.WithNamespace("marsh"))
	reeds := f.Core().V1().ConfigMaps().Informer()
	f.Start(forever.Done())
	until(reeds.HasSynced)
	return clients, f, reeds
}

// An informer is asked for after the factory's Start, so it never runs, and the program waits for it.
func waitForInformerNobodyStarted(late cache.SharedIndexInformer, k *keeper) {
	cache.WaitForCacheSync(forever.Done(), late.HasSynced)
	k.start(2, k.processNextItem)
}

func lateInformer() func() string {
	_, f, reeds := factory()
	late := f.Core().V1().Namespaces().Informer()
	k := newKeeper(nothingToDo).follow(reeds)
	go waitForInformerNobodyStarted(late, k)
	return func() string { return fmt.Sprintf("%s late-synced=%t", k.state(), late.HasSynced()) }
}

// A sync edits the cached object, and its update fails. The retry sees the edit in the cache, and does nothing.
func scribbleOnCachedReed(clients *kubernetes.Clientset, reeds listers.ConfigMapNamespaceLister, key string) error {
	reed := must(reeds.Get(must(cache.ParseObjectName(key)).Name))
	if reed.Name != "reed-3" || reed.Data["height"] == "2" {
		return nil
	}
	reed.Data["height"] = "2"
	late, cancel := context.WithTimeout(forever, 0)
	defer cancel()
	_, err := clients.CoreV1().ConfigMaps("marsh").Update(late, reed, meta.UpdateOptions{})
	return err
}

func mutatedCache() func() string {
	clients, _, informer := factory()
	reeds := listers.NewConfigMapLister(informer.GetIndexer()).ConfigMaps("marsh")
	k := newKeeper(func(key string) error { return scribbleOnCachedReed(clients, reeds, key) }).follow(informer)
	k.start(1, k.processNextItem)
	until(func() bool { return k.synced.Load() > int64(len(must(reeds.List(labels.Everything())))) })
	return func() string {
		cached, live := must(reeds.Get("reed-3")), must(clients.CoreV1().ConfigMaps("marsh").Get(forever, "reed-3", meta.GetOptions{}))
		return fmt.Sprintf("cache=%v@%s server=%v@%s", cached.Data, cached.ResourceVersion, live.Data, live.ResourceVersion)
	}
}

// Eight workers share a client with the default 5 requests a second.
func fetchReedFiveTimes(clients *kubernetes.Clientset, key string) (err error) {
	for i := 0; i < 5 && err == nil; i++ {
		_, err = clients.CoreV1().ConfigMaps("marsh").Get(forever, must(cache.ParseObjectName(key)).Name, meta.GetOptions{})
	}
	return err
}

func throttled() func() string {
	clients, _, reeds := factory()
	k := newKeeper(func(key string) error { return fetchReedFiveTimes(clients, key) }).follow(reeds)
	k.start(8, k.processNextItem)
	time.Sleep(time.Second)
	return k.state
}

func init() {
	faults["mutated-past-transform"] = func() func() string { return transformed(true) }
	faults["fine-transform"] = func() func() string { return transformed(false) }
	faults["missing-crd"] = missingCRD
	faults["fine-namespaces"] = fineNamespaces
	faults["looping-child"] = loopingChild
}

// A transform changes every object in several ways. With scribbles, a reader then changes one cached object.
func transformed(scribbles bool) func() string {
	f := informers.NewSharedInformerFactoryWithOptions(must(kubernetes.NewForConfig(seed())), 0, informers.WithNamespace("marsh"))
	reeds := f.Core().V1().ConfigMaps()
	check(reeds.Informer().SetTransform(func(object any) (any, error) {
		reed := object.(*core.ConfigMap)
		reed.ManagedFields, reed.UID, reed.CreationTimestamp = nil, "", meta.Unix(1, 0)
		reed.Labels = map[string]string{"trimmed": reed.Name}
		if reed.Name == "reed-5" {
			reed.Data = nil
		}
		return reed, nil
	}))
	f.Start(forever.Done())
	until(reeds.Informer().HasSynced)
	if scribbles {
		must(reeds.Lister().ConfigMaps("marsh").Get("reed-3")).Data["height"] = "2"
	}
	return func() string { return fmt.Sprint("scribbles=", scribbles) }
}

// A controller watches a type that the server does not have.
func missingCRD() func() string {
	manager := must(ctrl.NewManager(seed(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}}))
	toad := &unstructured.Unstructured{}
	toad.SetAPIVersion("zoo.example.com/v1")
	toad.SetKind("Toad")
	check(ctrl.NewControllerManagedBy(manager).For(&core.ConfigMap{}).Owns(toad).Complete(reconcile.Func(settle)))
	go manager.Start(forever)
	time.Sleep(time.Second)
	return func() string { return "workers=0" }
}

// No fault: one cache covers two namespaces, with an informer for each.
func fineNamespaces() func() string {
	options := ctrl.Options{Metrics: server.Options{BindAddress: "0"}}
	options.Cache.DefaultNamespaces = map[string]managed.Config{"marsh": {}, "default": {}}
	manager := must(ctrl.NewManager(seed(), options))
	check(ctrl.NewControllerManagedBy(manager).For(&core.ConfigMap{}).Complete(reconcile.Func(settle)))
	go manager.Start(forever)
	time.Sleep(time.Second)
	return func() string { return "namespaces=2" }
}

// Each reconcile gives the owner's ConfigMap a new random value, under a writer's name that is not the program's.
func loopingChild() func() string {
	config := seed()
	config.QPS, config.Burst = 20, 1
	options := ctrl.Options{Metrics: server.Options{BindAddress: "0"}}
	options.Cache.DefaultNamespaces = map[string]managed.Config{"bog": {}}
	manager := must(ctrl.NewManager(config, options))
	gardener := client.WithFieldOwner(must(client.New(config, client.Options{})), "gardener")
	name := meta.ObjectMeta{Namespace: "bog", Name: "heron"}
	owner, child := &core.ServiceAccount{ObjectMeta: name}, &core.ConfigMap{ObjectMeta: name}
	check(client.IgnoreAlreadyExists(gardener.Create(forever, &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: "bog"}})))
	must(ctrl.CreateOrUpdate(forever, gardener, owner, func() error { return nil }))
	must(ctrl.CreateOrUpdate(forever, gardener, child, func() error { return ctrl.SetControllerReference(owner, child, manager.GetScheme()) }))
	var writes atomic.Int64
	reseed := func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		before := client.MergeFrom(child.DeepCopy())
		child.Data = map[string]string{"seed": fmt.Sprintf("x%x", rand.Int63())}
		writes.Add(1)
		return ctrl.Result{}, gardener.Patch(ctx, child, before)
	}
	check(ctrl.NewControllerManagedBy(manager).For(owner).Owns(&core.ConfigMap{}).Complete(reconcile.Func(reseed)))
	go manager.Start(forever)
	until(func() bool { return writes.Load() > 3 })
	return func() string { return fmt.Sprint("writes=", writes.Load()) }
}
