package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	shapes        = 40
	linesPerShape = 120
	// One line in so many has a value of the object's own.
	ownValueEvery = 15
)

func word(random *rand.Rand) string {
	letters := make([]byte, 4+random.IntN(6))
	for at := range letters {
		letters[at] = byte('a' + random.IntN(26))
	}
	return string(letters)
}

// shapedMap is a ConfigMap of about 4 KB with no owner, as a chart makes one for each tenant.
func shapedMap(number int) *core.ConfigMap {
	shape := rand.New(rand.NewPCG(1, uint64(number%shapes)))
	own := rand.New(rand.NewPCG(2, uint64(number)))
	chart := word(shape)
	words := make([]string, 110)
	for at := range words {
		words[at] = word(shape)
	}
	pick := func() string { return words[shape.IntN(len(words))] }
	var settings strings.Builder
	for line := range linesPerShape {
		value := pick()
		if line%ownValueEvery == 0 {
			value = word(own)
		}
		fmt.Fprintf(&settings, "%s.%s.%s: %s\n", pick(), pick(), pick(), value)
	}
	return &core.ConfigMap{
		ObjectMeta: meta.ObjectMeta{
			Namespace:         fmt.Sprint("tenant-", number/shapes),
			Name:              fmt.Sprint(chart, "-", mark),
			UID:               types.UID(fmt.Sprintf("%016x%016x", own.Uint64(), own.Uint64())),
			ResourceVersion:   version,
			CreationTimestamp: meta.NewTime(time.Unix(1_790_000_000+own.Int64N(1e7), 0)),
			Labels:            map[string]string{"app": chart},
		},
		Data: map[string]string{"settings.yaml": settings.String()},
	}
}
