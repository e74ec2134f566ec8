package main

import (
	"context"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// ShopReconciler is healthy, but for the calls into faults.go.
type ShopReconciler struct {
	client.Client
	server client.Reader
}

func addController(manager ctrl.Manager) error {
	r := &ShopReconciler{Client: manager.GetClient(), server: manager.GetAPIReader()}
	builder := ctrl.NewControllerManagedBy(manager).For(&Shop{}).Owns(&apps.Deployment{}).Owns(&core.ConfigMap{})
	if *fault == "list" {
		builder = builder.Watches(&core.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.shopsThatUse))
	}
	return builder.WithOptions(controller.Options{MaxConcurrentReconciles: *workers}).Complete(r)
}

func (r *ShopReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	shop := &Shop{}
	if err := r.Get(ctx, request.NamespacedName, shop); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	for _, step := range []func(context.Context, *Shop) error{r.deploy, r.configure, r.report, r.commitFault} {
		if err := step(ctx, shop); err != nil {
			return ctrl.Result{}, err
		}
	}
	if *fault == "none" {
		return ctrl.Result{RequeueAfter: 3 * time.Second}, nil
	}
	if *fault == "leak" {
		return ctrl.Result{RequeueAfter: 500 * time.Millisecond}, nil
	}
	return ctrl.Result{}, nil
}

func (r *ShopReconciler) deploy(ctx context.Context, shop *Shop) error {
	deployment := &apps.Deployment{ObjectMeta: meta.ObjectMeta{Namespace: shop.Namespace, Name: shop.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		if deployment.CreationTimestamp.IsZero() {
			labels := map[string]string{"shop": shop.Name}
			deployment.Spec.Selector = &meta.LabelSelector{MatchLabels: labels}
			deployment.Spec.Template.Labels = labels
			deployment.Spec.Template.Spec.Containers = []core.Container{{Name: "shop", Image: "example.com/shop:1"}}
		}
		deployment.Spec.Replicas = &shop.Spec.Replicas
		return ctrl.SetControllerReference(shop, deployment, r.Scheme())
	})
	return err
}

func (r *ShopReconciler) configure(ctx context.Context, shop *Shop) error {
	settings := &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Namespace: shop.Namespace, Name: shop.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, settings, func() error {
		settings.Data = map[string]string{"greeting": shop.Spec.Greeting}
		return ctrl.SetControllerReference(shop, settings, r.Scheme())
	})
	return err
}

func (r *ShopReconciler) report(ctx context.Context, shop *Shop) error {
	if shop.Status.ObservedGeneration == shop.Generation {
		return nil
	}
	before := client.MergeFrom(shop.DeepCopyObject().(*Shop))
	shop.Status.ObservedGeneration = shop.Generation
	shop.Status.Phase = "Deployed"
	if *fault == "conflict" {
		return r.Status().Update(ctx, shop)
	}
	return r.Status().Patch(ctx, shop, before)
}
