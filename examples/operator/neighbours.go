package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

const (
	shopCount   = 20
	secretCount = 50
	secretBytes = 900_000
)

// A neighbour plays another program. It uses plain HTTP, which keeps its requests out of the operator's metrics.
type neighbour struct {
	name   string
	host   string
	client *http.Client
}

func newNeighbour(config *rest.Config, name string) neighbour {
	client, err := rest.HTTPClientFor(config)
	must(err)
	return neighbour{name: name, host: strings.TrimSuffix(config.Host, "/"), client: client}
}

func (n neighbour) patch(path, kind, query, body string) error {
	request, err := http.NewRequest(http.MethodPatch, n.host+path+"?fieldManager="+n.name+query, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", kind)
	response, err := n.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return fmt.Errorf("%s: %s", path, answer)
	}
	return err
}

// apply creates or replaces an object. It waits for a type that has only just been defined.
func (n neighbour) apply(path, yaml string) {
	yaml += fmt.Sprintf("\nmetadata: {name: %s}", path[strings.LastIndex(path, "/")+1:])
	for tries := 1; ; tries++ {
		err := n.patch(path, "application/apply-patch+yaml", "&force=true", yaml)
		if err == nil || tries == 50 {
			must(err)
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// keepEditing sends the merge patch that `edit` gives for each round.
func (n neighbour) keepEditing(interval time.Duration, edit func(round int) (path, patch string)) {
	round := 0
	for range time.Tick(interval) {
		path, patch := edit(round)
		if err := n.patch(path, "application/merge-patch+json", "", patch); err != nil {
			log.Print(err)
		}
		round++
	}
}

func pathOf(api, plural, prefix string, number int) string {
	return fmt.Sprintf("%s/namespaces/%s/%s/%s-%02d", api, *namespace, plural, prefix, number)
}

func shopPath(number int) string {
	return pathOf("/apis/example.com/v1", "shops", "shop", number%shopCount)
}

// openShops creates what the operator works on.
func openShops(config *rest.Config) {
	owner := newNeighbour(config, "shopkeeper")
	owner.apply("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/shops.example.com", shopDefinition)
	owner.apply("/api/v1/namespaces/"+*namespace, "apiVersion: v1\nkind: Namespace")
	for number := range shopCount {
		owner.apply(shopPath(number), "apiVersion: example.com/v1\nkind: Shop\nspec: {replicas: 0, greeting: hello}")
	}
	switch *fault {
	case "secret":
		secret := "apiVersion: v1\nkind: Secret\nstringData:\n  key: " + strings.Repeat("x", secretBytes)
		for number := range secretCount {
			owner.apply(pathOf("/api/v1", "secrets", "secret", number), secret)
		}
	case "list":
		for number := range shopCount {
			owner.apply(pathOf("/api/v1", "configmaps", "prices", number), "apiVersion: v1\nkind: ConfigMap")
		}
	}
}

// runNeighbours makes the changes that bring the fault out.
func runNeighbours(config *rest.Config) {
	switch *fault {
	case "list":
		newNeighbour(config, "price-feed").keepEditing(50*time.Millisecond, func(round int) (string, string) {
			prices := pathOf("/api/v1", "configmaps", "prices", round%shopCount)
			return prices, fmt.Sprintf(`{"data": {"tea": "%d"}}`, round)
		})
	case "fight":
		newNeighbour(config, "autoscaler").keepEditing(*pause, func(int) (string, string) {
			return pathOf("/apis/apps/v1", "deployments", "shop", 0), `{"spec": {"replicas": 1}}`
		})
	case "conflict":
		newNeighbour(config, "shopkeeper").keepEditing(300*time.Millisecond, func(round int) (string, string) {
			return shopPath(round), fmt.Sprintf(`{"spec": {"offer": %d}}`, round)
		})
	case "restless":
		newNeighbour(config, "backup-tool").keepEditing(2*time.Second, func(round int) (string, string) {
			return pathOf("/api/v1", "configmaps", "shop", 7), fmt.Sprintf(`{"metadata": {"annotations": {"backup": "tape-%d"}}}`, round)
		})
	case "none":
		newNeighbour(config, "shopkeeper").keepEditing(300*time.Millisecond, func(round int) (string, string) {
			return shopPath(round), fmt.Sprintf(`{"spec": {"greeting": "hello %d"}}`, round)
		})
	}
}
