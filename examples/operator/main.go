// An operator for shops, with a fault of your choice. docs/slow-handler.md hunts each of them.
//
// It writes to the cluster of your kubeconfig: a CustomResourceDefinition, and one namespace with 20 shops.
package main

import (
	"flag"
	"log"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var faults = []string{"none", "loop", "secret", "list", "conflict", "fight", "slow", "failing", "costly", "restless", "leak"}

var (
	fault          = flag.String("fault", "none", "none, loop, secret, list, conflict, fight, slow, failing, costly, restless or leak")
	namespace      = flag.String("namespace", "", "where its shops are (default shops-FAULT)")
	pause          = flag.Duration("pause", 100*time.Millisecond, "the length of a round of the loop or the fight")
	qps            = flag.Float64("qps", 20, "its limit of requests a second for each type, or -1 for none")
	workers        = flag.Int("workers", 1, "how many shops it reconciles at once")
	metricsAddress = flag.String("metrics", "0", "where to serve metrics, such as 127.0.0.1:8080")
	pprofAddress   = flag.String("pprof", "", "where to serve profiles, such as 127.0.0.1:8082")
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	flag.Parse()
	if !slices.Contains(faults, *fault) {
		log.Fatalf("-fault is one of %v", faults)
	}
	if *namespace == "" {
		*namespace = "shops-" + *fault
	}
	ctrl.SetLogger(zap.New())
	config := ctrl.GetConfigOrDie()
	config.QPS = float32(*qps)
	config.Burst = 30
	openShops(config)

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:            cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics:          metrics.Options{BindAddress: *metricsAddress},
		PprofBindAddress: *pprofAddress,
	})
	must(err)
	addShopsTo(manager.GetScheme())
	must(addController(manager))
	go runNeighbours(config)
	must(manager.Start(ctrl.SetupSignalHandler()))
}
