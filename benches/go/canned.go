package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Every name and owner holds this mark. Another one of the same length makes another pod, in either encoding.
const (
	mark    = "zq000"
	version = "1000000000000000"
	binType = "application/vnd.kubernetes.protobuf"
)

// An object as JSON and as protobuf.
type encoded [2][]byte

// parse reads the scenario from a request's label selector:
//
//	pods=N     the size of the list
//	events=N   that many updates follow, as fast as they are read
//	rate=N     updates follow for ever at this rate; each one's version is the microsecond of its sending
//	replace=N  every pod is replaced by one with a new owner, N times over
//	expire=ID  the first watch with this ID gets a 410
//	lonely=1   no pod has an owner (JSON only)
//	shaped=1   the ConfigMaps are those of shapedMap
//
// The events and replacements wait for a request to /start, so that no client reads ahead of its own clock.
func parse(selector string) map[string]int {
	scenario := map[string]int{}
	for term := range strings.SplitSeq(selector, ",") {
		name, value, _ := strings.Cut(term, "=")
		scenario[name], _ = strconv.Atoi(value)
	}
	return scenario
}

type message interface{ Marshal() ([]byte, error) }

func encode(object message) encoded {
	return encoded{must(json.Marshal(object)), must(object.Marshal())}
}

func envelope(kind string, raw []byte) []byte {
	unknown := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: raw}
	return append([]byte("k8s\x00"), must(unknown.Marshal())...)
}

type answer struct {
	*bufio.Writer
	kind     string
	binary   bool
	objects  []encoded
	scenario map[string]int
	scratch  []byte
}

func (a *answer) pick(object encoded) []byte {
	if a.binary {
		return object[1]
	}
	return object[0]
}

// object is valid until the next call.
func (a *answer) object(number, generation int, at string) []byte {
	a.scratch = append(a.scratch[:0], a.pick(a.objects[number%len(a.objects)])...)
	overwrite := func(old, with string) {
		for rest := a.scratch; old != with; {
			found := bytes.Index(rest, []byte(old))
			if found < 0 {
				break
			}
			rest = rest[found+copy(rest[found:], with):]
		}
	}
	overwrite(mark, fmt.Sprintf("zq%03d", generation*100+number/len(a.objects)))
	copy(a.scratch[bytes.Index(a.scratch, []byte(version)):], at)
	if a.scenario["lonely"] > 0 {
		overwrite("ownerReferences", "otherReferences")
	}
	return a.scratch
}

func (a *answer) event(change, kind string, object []byte) error {
	if !a.binary {
		fmt.Fprintf(a, `{"type":%q,"object":{"kind":%q,"apiVersion":"v1",`, change, kind)
		_, _ = a.Write(object[1:])
		_, err := a.WriteString("}\n")
		return err
	}
	frame := must((&meta.WatchEvent{Type: change, Object: runtime.RawExtension{Raw: envelope(kind, object)}}).Marshal())
	_, _ = a.Write(binary.BigEndian.AppendUint32(nil, uint32(len(frame))))
	_, err := a.Write(frame)
	return err
}

// Only our own informers and kube-runtime's list; client-go streams.
func (a *answer) list() {
	fmt.Fprintf(a, `{"kind":"%sList","apiVersion":"v1","metadata":{"resourceVersion":%q},"items":[`, a.kind, version)
	for number := range a.scenario["pods"] {
		_, _ = a.WriteString(","[:min(number, 1)])
		_, _ = a.Write(a.object(number, 0, version))
	}
	_, _ = a.WriteString("]}")
}

var expired sync.Map

var start = make(chan struct{}, 1)

func (a *answer) watch(streams bool, flush func()) {
	size, now := a.scenario["pods"], func() string { return strconv.FormatInt(time.Now().UnixMicro(), 10) }
	if streams {
		for number := range size {
			_ = a.event("ADDED", a.kind, a.object(number, 0, version))
		}
		end := meta.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{meta.InitialEventsAnnotationKey: "true"}}
		_ = a.event("BOOKMARK", a.kind, a.pick(encode(&core.Pod{ObjectMeta: end})))
	}
	flush()
	if _, before := expired.LoadOrStore(a.scenario["expire"], true); !before && a.scenario["expire"] > 0 {
		time.Sleep(3 * time.Second)
		_ = a.event("ERROR", "Status", a.pick(encode(&meta.Status{Status: "Failure", Reason: meta.StatusReasonExpired, Code: 410})))
	}
	if a.scenario["events"]+a.scenario["replace"] > 0 {
		<-start
	}
	// A stride, so that an update is seldom for a sibling of the one before.
	update := func(at int) error { return a.event("MODIFIED", a.kind, a.object(at*7919%size, 0, now())) }
	for at := range a.scenario["events"] {
		_ = update(at)
	}
	for at := range a.scenario["replace"] * size {
		_ = a.event("ADDED", a.kind, a.object(at%size, at/size+1, now()))
		_ = a.event("DELETED", a.kind, a.object(at%size, at/size, now()))
	}
	flush()
	for at, started := 0, time.Now(); a.scenario["rate"] > 0 && update(at) == nil; at++ {
		flush()
		time.Sleep(time.Until(started.Add(time.Duration(at) * time.Second / time.Duration(a.scenario["rate"]))))
	}
}

// serve answers with the pods of a saved list, and with ConfigMaps of 20 KB that do not compress.
func serve(file, address string) {
	var saved core.PodList
	must(0, json.Unmarshal(must(os.ReadFile(file)), &saved))
	objects := map[string][]encoded{}
	for _, pod := range saved.Items {
		pod.ResourceVersion = version
		objects["Pod"] = append(objects["Pod"], encode(&pod))
	}
	for number := range min(len(saved.Items), 5000) {
		noise := make([]byte, 15000)
		must(rand.Read(noise))
		names := meta.ObjectMeta{Namespace: "maps", Name: fmt.Sprint(mark, "-", number), ResourceVersion: version}
		objects["ConfigMap"] = append(objects["ConfigMap"], encode(&core.ConfigMap{ObjectMeta: names, BinaryData: map[string][]byte{"blob": noise}}))
	}
	var shaped []encoded
	for number := range len(saved.Items) * 3 / 5 {
		shaped = append(shaped, encode(shapedMap(number)))
	}
	var types []string
	for kind, all := range objects {
		plural := strings.ToLower(kind) + "s"
		types = append(types, fmt.Sprintf(`{"name":%q,"kind":%q,"namespaced":true,"verbs":["list","watch"]}`, plural, kind))
		http.HandleFunc("/api/v1/"+plural, func(w http.ResponseWriter, r *http.Request) {
			query := r.URL.Query()
			a := answer{Writer: bufio.NewWriterSize(w, 64<<10), kind: kind, objects: all, scenario: parse(query.Get("labelSelector"))}
			if a.scenario["shaped"] > 0 {
				a.objects = shaped
			}
			flush := func() { _, _ = a.Flush(), http.NewResponseController(w).Flush() }
			w.Header().Set("Content-Type", "application/json")
			if query.Get("watch") == "" {
				a.list()
				flush()
				return
			}
			if a.binary = strings.HasPrefix(r.Header.Get("Accept"), binType); a.binary {
				w.Header().Set("Content-Type", binType+";stream=watch")
			}
			a.watch(query.Get("sendInitialEvents") == "true", flush)
			<-r.Context().Done()
		})
	}
	for path, body := range map[string]string{"/api": `{"versions":["v1"]}`, "/apis": "{}", "/api/v1": `{"resources":[` + strings.Join(types, ",") + "]}"} {
		http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	http.HandleFunc("/start", func(http.ResponseWriter, *http.Request) { start <- struct{}{} })
	log.Fatal(http.ListenAndServe(address, nil))
}
