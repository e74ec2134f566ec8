package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Two controllers reconcile the Deployments app-N: "modern" on controller-runtime, and "classic" on client-go alone.
// Each Deployment owns the ConfigMap app-N-settings, and the ServiceAccount for-app-N maps to it.
const apps = 12

const timerLength = 700 * ms

type wake struct {
	Controller string `json:"controller"`
	Key        string `json:"key"`
	Cause      string `json:"cause"`
	AtMs       int64  `json:"atMs"`
}

// A diary has the true wakes, and what each key's next reconciles are to end with.
type diary struct {
	sync.Mutex
	wakes    []wake
	outcomes map[[2]string][]string
}

func (d *diary) note(controller, key, cause string, delay time.Duration) {
	d.Lock()
	defer d.Unlock()
	d.wakes = append(d.wakes, wake{controller, key, cause, time.Now().Add(delay).UnixMilli()})
}

func (d *diary) all() any {
	d.Lock()
	defer d.Unlock()
	return append([]wake{}, d.wakes...)
}

// reconcile takes a moment, and says what is to follow: "timer", "retry" or nothing.
func (d *diary) reconcile(controller, key string) (outcome string) {
	time.Sleep(40 * ms)
	d.Lock()
	defer d.Unlock()
	if next := d.outcomes[[2]string{controller, key}]; len(next) > 0 {
		outcome, d.outcomes[[2]string{controller, key}] = next[0], next[1:]
		delay := map[string]time.Duration{"timer": timerLength}[outcome]
		d.wakes = append(d.wakes, wake{controller, key, outcome, time.Now().Add(delay).UnixMilli()})
	}
	return outcome
}

func appOfAccount(_ context.Context, account client.Object) []reconcile.Request {
	name, isForAnApp := strings.CutPrefix(account.GetName(), "for-")
	if !isForAnApp {
		return nil
	}
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: account.GetNamespace(), Name: name}}}
}

func startModern(ctx context.Context, config *rest.Config, namespace string, d *diary) {
	ctrl.SetLogger(zap.New())
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Cache:   ctrlcache.Options{DefaultNamespaces: map[string]ctrlcache.Config{namespace: {}}},
	}))
	work := func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		switch d.reconcile("modern", request.String()) {
		case "timer":
			return reconcile.Result{RequeueAfter: timerLength}, nil
		case "retry":
			return reconcile.Result{}, errors.New("it was told to fail")
		}
		return reconcile.Result{}, nil
	}
	must(0, ctrl.NewControllerManagedBy(manager).Named("modern").
		For(&appsv1.Deployment{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		Watches(&corev1.ServiceAccount{}, handler.EnqueueRequestsFromMapFunc(appOfAccount)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 2}).
		Complete(reconcile.Func(work)))
	go func() { must(0, manager.Start(ctx)) }()
}

type classic struct {
	*diary
	queue workqueue.RateLimitingInterface
}

func (c *classic) add(key, cause string) {
	c.note("classic", key, cause, 0)
	c.queue.Add(key)
}

func (c *classic) updateDeployment(old, new any) {
	key := must(cache.MetaNamespaceKeyFunc(new))
	if old == new {
		c.add(key, "resync")
	} else if old.(*appsv1.Deployment).Generation != new.(*appsv1.Deployment).Generation {
		c.add(key, "own-change")
	}
}

func (c *classic) updateSettings(_, new any) {
	if owner := metav1.GetControllerOf(new.(*corev1.ConfigMap)); owner != nil {
		c.add(new.(*corev1.ConfigMap).Namespace+"/"+owner.Name, "owned-object")
	}
}

func (c *classic) updateAccount(_, new any) {
	for _, request := range appOfAccount(context.Background(), new.(*corev1.ServiceAccount)) {
		c.add(request.String(), "map-function")
	}
}

func (c *classic) worker() {
	for {
		key, _ := c.queue.Get()
		switch c.reconcile("classic", key.(string)) {
		case "retry":
			c.queue.AddRateLimited(key)
		case "timer":
			c.queue.Forget(key)
			c.queue.AddAfter(key, timerLength)
		default:
			c.queue.Forget(key)
		}
		c.queue.Done(key)
	}
}

func startClassic(ctx context.Context, clients kubernetes.Interface, namespace string, d *diary, resync time.Duration) {
	c := &classic{d, workqueue.NewNamedRateLimitingQueue(workqueue.DefaultControllerRateLimiter(), "classic")}
	factory := informers.NewSharedInformerFactoryWithOptions(clients, resync, informers.WithNamespace(namespace))
	listen := func(informer cache.SharedIndexInformer, update func(_, _ any), resync time.Duration) {
		must(informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{UpdateFunc: update}, resync))
	}
	listen(factory.Apps().V1().Deployments().Informer(), c.updateDeployment, resync)
	listen(factory.Core().V1().ConfigMaps().Informer(), c.updateSettings, 0)
	listen(factory.Core().V1().ServiceAccounts().Informer(), c.updateAccount, 0)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	go c.worker()
	go c.worker()
}

func createApps(ctx context.Context, writer client.Client, namespace string) {
	for number := range apps {
		name := fmt.Sprint("app-", number)
		app := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		app.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
		app.Spec.Template.Labels = app.Spec.Selector.MatchLabels
		app.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "example.com/app:1"}}
		must(0, writer.Create(ctx, app))
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-settings"}}
		must(0, ctrl.SetControllerReference(app, settings, writer.Scheme()))
		must(0, writer.Create(ctx, settings))
		must(0, writer.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "for-" + name}}))
	}
}

// stir changes something for one app after another, in each way that can wake a key, and in one that cannot.
func stir(ctx context.Context, writer client.Client, namespace string, d *diary) {
	for round := 0; ; round++ {
		name := fmt.Sprint("app-", round%apps)
		key, named := namespace+"/"+name, metav1.ObjectMeta{Namespace: namespace, Name: name}
		patch := func(cause string, object client.Object, body string) {
			if cause != "" {
				d.note("modern", key, cause, 0)
			}
			must(0, writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, body, round+2))))
		}
		d.Lock()
		for _, controller := range []string{"modern", "classic"} {
			d.outcomes[[2]string{controller, key}] = [][]string{nil, {"timer"}, nil, {"retry", "retry"}, nil}[round%5]
		}
		d.Unlock()
		const label = `{"metadata": {"labels": {"round": "%d"}}}`
		switch round % 7 {
		case 0, 3:
			patch("own-change", &appsv1.Deployment{ObjectMeta: named}, `{"spec": {"replicas": %d}}`)
		case 1, 4:
			named.Name += "-settings"
			patch("owned-object", &corev1.ConfigMap{ObjectMeta: named}, label)
		case 2, 6:
			named.Name = "for-" + name
			patch("map-function", &corev1.ServiceAccount{ObjectMeta: named}, label)
		case 5:
			patch("", &appsv1.Deployment{ObjectMeta: named}, label)
		}
		time.Sleep(vary(400 * ms))
	}
}
