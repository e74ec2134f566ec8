package main

import (
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Shop owns a Deployment and a ConfigMap.
type Shop struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata,omitempty"`
	Spec            ShopSpec   `json:"spec"`
	Status          ShopStatus `json:"status"`
}

type ShopSpec struct {
	Replicas int32  `json:"replicas"`
	Greeting string `json:"greeting"`
	Offer    int    `json:"offer,omitempty"`
}

type ShopStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Phase              string `json:"phase,omitempty"`
	LastChecked        string `json:"lastChecked,omitempty"`
}

type ShopList struct {
	meta.TypeMeta `json:",inline"`
	meta.ListMeta `json:"metadata,omitempty"`
	Items         []Shop `json:"items"`
}

func (shop *Shop) DeepCopyObject() runtime.Object {
	copied := *shop
	shop.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (list *ShopList) DeepCopyObject() runtime.Object {
	copied := &ShopList{TypeMeta: list.TypeMeta}
	list.ListMeta.DeepCopyInto(&copied.ListMeta)
	for _, shop := range list.Items {
		copied.Items = append(copied.Items, *shop.DeepCopyObject().(*Shop))
	}
	return copied
}

func addShopsTo(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Shop{}, &ShopList{})
	meta.AddToGroupVersion(scheme, version)
}

const shopDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Shop, plural: shops}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`
