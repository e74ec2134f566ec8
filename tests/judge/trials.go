package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	_ "net/http/pprof"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runTrial runs what the variable TRIAL names, in place of the usual informers. Only "wakes" and "mute" need an API server.
func runTrial(ctx context.Context, trial, namespace string) {
	switch trial {
	case "wakes":
		config, d := ctrl.GetConfigOrDie(), &diary{outcomes: map[[2]string][]string{}}
		writer := must(client.New(config, client.Options{}))
		resync, _ := time.ParseDuration(os.Getenv("RESYNC"))
		createApps(ctx, writer, namespace)
		startModern(ctx, config, namespace, d)
		startClassic(ctx, must(kubernetes.NewForConfig(config)), namespace, d, resync)
		answer("/stir", func() any { go stir(ctx, writer, namespace, d); return true })
		answer("/wakes", d.all)
	case "keys":
		go startTimedInformer(false)
		startFailingKeys()
	case "mute":
		startMuteFailure(ctx, namespace)
	case "storm":
		go runStorm()
	default:
		for _, name := range strings.Split(trial, ",") {
			if name != "informer" {
				startTimedController(name, map[bool]int{true: 50, false: 1}[name == "crowd"])
			}
		}
		go startTimedInformer(strings.Contains(trial, "informer"))

		answer("/times", timesSoFar)
	}
	panic(http.ListenAndServe(os.Args[2], nil))
}

// startFailingKeys starts two controllers. Of the 30 keys of "parked", 3 are in a long backoff and 27 on a timer. The one
// worker of "long" needs over a minute for its 400 keys.
func startFailingKeys() {
	limiter := workqueue.DefaultControllerRateLimiter()
	parked, long := workqueue.NewNamedRateLimitingQueue(limiter, "parked"), workqueue.NewNamed("long")
	for number := range 30 {
		key := fmt.Sprintf("shop/key-%02d", number)
		for failures := 0; number < 3 && failures < 18; failures++ {
			limiter.When(key)
		}
		parked.Add(key)
	}
	for number := range 400 {
		long.Add(number)
	}
	go parkingWorker(parked)
	go timedWorker(long, newStopwatch("long"), func(*stopwatch, *time.Time) { nap(170 * ms) })
}

func parkingWorker(queue workqueue.RateLimitingInterface) {
	for {
		key, _ := queue.Get()
		if queue.NumRequeues(key) > 0 {
			queue.AddRateLimited(key)
		} else {
			queue.AddAfter(key, time.Hour)
		}
		queue.Done(key)
	}
}

// noServices fails every request for Services, with an error that says nothing.
type noServices struct{ http.RoundTripper }

func (n noServices) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/services") {
		return nil, errors.New("no")
	}
	return n.RoundTripper.RoundTrip(request)
}

// startMuteFailure starts one informer that works, and one that fails for no reason that its memory would tell.
func startMuteFailure(ctx context.Context, namespace string) {
	config := ctrl.GetConfigOrDie()
	config.Wrap(func(inner http.RoundTripper) http.RoundTripper { return noServices{inner} })
	factory := informers.NewSharedInformerFactoryWithOptions(must(kubernetes.NewForConfig(config)), 0, informers.WithNamespace(namespace))
	factory.Core().V1().ConfigMaps().Informer()
	factory.Core().V1().Services().Informer()
	factory.Start(ctx.Done())
}

// runStorm keeps an informer's own goroutine on a CPU nearly all the time.
func runStorm() {
	changes := watch.NewFakeWithChanSize(1000, false)
	informer := cache.NewSharedIndexInformer(listAndWatch(&corev1.PodList{}, changes), &corev1.Pod{}, 0, cache.Indexers{
		"costly": func(any) ([]string, error) { hashFor(ms); return nil, nil },
	})
	go informer.Run(nil)
	for version := 1; ; version++ {
		changes.Modify(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(version % 50), ResourceVersion: fmt.Sprint(version)}})
		time.Sleep(ms)
	}
}
