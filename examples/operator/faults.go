package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sort"
	"time"

	core "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (r *ShopReconciler) commitFault(ctx context.Context, shop *Shop) error {
	switch *fault {
	case "loop":
		return r.noteTheCheck(ctx, shop)
	case "secret":
		return r.readPassword(ctx, shop)
	case "conflict":
		return r.markOpen(ctx, shop)
	case "slow":
		askTheWarehouse()
	case "costly":
		publishCatalogue(shop)
	case "leak":
		takeStock()
	case "failing":
		return errors.New("the warehouse does not know this shop")
	}
	return nil
}

// The time is new at each reconcile, so each one writes, and the write wakes the next.
func (r *ShopReconciler) noteTheCheck(ctx context.Context, shop *Shop) error {
	time.Sleep(*pause)
	shop.Status.LastChecked = time.Now().Format(time.RFC3339Nano)
	return r.Status().Update(ctx, shop)
}

// The manager's client answers a Get from a cache, and starts one of all Secrets to do so.
func (r *ShopReconciler) readPassword(ctx context.Context, shop *Shop) error {
	return r.Get(ctx, client.ObjectKey{Namespace: shop.Namespace, Name: "secret-00"}, &core.Secret{})
}

// The cache does not have the status that was just written, so the copy that it gives is too old to update.
func (r *ShopReconciler) markOpen(ctx context.Context, shop *Shop) error {
	if shop.Status.Phase == "Open" {
		return nil
	}
	again := &Shop{}
	if err := r.Get(ctx, client.ObjectKeyFromObject(shop), again); err != nil {
		return err
	}
	again.Status.Phase = "Open"
	return r.Status().Update(ctx, again)
}

func askTheWarehouse() {
	time.Sleep(2 * time.Second)
}

// deliveries is never written to, and never closed.
var deliveries = make(chan byte)

// Each reconcile starts one more goroutine, which keeps its own copy of the stock for ever.
func takeStock() {
	stock := bytes.Repeat([]byte{1}, 256<<10)
	go func() {
		for delivery := range deliveries {
			stock[delivery]++
		}
	}()
	dieAtTheLimit()
}

// This stands in for the kernel, which sends SIGKILL to a container that passes its memory limit.
func dieAtTheLimit() {
	const limit = 256 << 20
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if stats.HeapInuse > limit {
		self, err := os.FindProcess(os.Getpid())
		must(err)
		must(self.Kill())
	}
}

type product struct {
	Name  string
	Price int
}

// The catalogue is made anew at each reconcile, though it has not changed.
func publishCatalogue(shop *Shop) {
	products := listProducts(shop)
	sortByName(products)
	compress(products)
	waitForThePrinter()
}

func listProducts(shop *Shop) []product {
	products := make([]product, 500_000)
	for number := range products {
		products[number] = product{fmt.Sprint(shop.Name, "/", number*7919%len(products)), number}
	}
	return products
}

func sortByName(products []product) {
	sort.Slice(products, func(a, b int) bool { return products[a].Name < products[b].Name })
}

func compress(products []product) {
	packed, _ := gzip.NewWriterLevel(io.Discard, gzip.BestCompression)
	must(json.NewEncoder(packed).Encode(products))
}

func waitForThePrinter() {
	time.Sleep(300 * time.Millisecond)
}

// A map function runs in the informer's listener, once for the old object and once for the new.
func (r *ShopReconciler) shopsThatUse(ctx context.Context, settings client.Object) []ctrl.Request {
	shops := &ShopList{}
	if err := r.server.List(ctx, shops, client.InNamespace(settings.GetNamespace())); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the shops")
	}
	var requests []ctrl.Request
	for _, shop := range shops.Items {
		if shop.Name == settings.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&shop)})
		}
	}
	return requests
}
