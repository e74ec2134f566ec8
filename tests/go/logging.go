package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/go-logr/logr"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// pods needs no server: it lists 3,000 pods, and then has no news.
type pods struct{}

func (pods) List(meta.ListOptions) (runtime.Object, error) {
	list := &core.PodList{Items: make([]core.Pod, 3000)}
	for at := range list.Items {
		list.Items[at].Name = fmt.Sprint(at)
	}
	return list, nil
}

func (pods) Watch(meta.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }

func (pods) IsWatchListSemanticsUnSupported() bool { return true }

// runLoggingClosure has one handler, a closure that is always busy in encoding/json or in a logger. It logs at -v=2,
// serves metrics over HTTPS to the token "sesame", and ends if its plain pprof port is sent a token.
func runLoggingClosure(metricsAddress, pprofAddress string) {
	klog.InitFlags(nil)
	must(flag.Set("v", "2"))
	logger := log.New(slowDisk{}, "", 0)
	informer := toolscache.NewSharedIndexInformer(pods{}, &core.Pod{}, 0, nil)
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(pod any) {
		for range 2000 {
			_, err := json.Marshal(pod)
			must(err)
		}
		logger.Print("seen")
	}})
	must(err)
	go informer.Run(nil)
	go func() {
		must(http.ListenAndServe(pprofAddress, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				log.Fatal("a token came in the clear")
			}
			pprof.Index(w, r)
		})))
	}()
	options := metrics.Options{BindAddress: metricsAddress, SecureServing: true, FilterProvider: askForTheToken}
	server, err := metrics.NewServer(options, nil, nil)
	must(err)
	must(server.Start(context.Background()))
}

type slowDisk struct{}

func (slowDisk) Write(line []byte) (int, error) {
	time.Sleep(110 * time.Millisecond)
	return io.Discard.Write(line)
}

func askForTheToken(*rest.Config, *http.Client) (metrics.Filter, error) {
	return func(_ logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer sesame" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		}), nil
	}, nil
}
