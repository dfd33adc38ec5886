package cluster

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// session is one connection to the API server, with its watches.
type session struct {
	*Observer
	id       string
	objects  dynamic.Interface
	metadata metadata.Interface
	probe    *discovery.DiscoveryClient

	fail    context.CancelCauseFunc
	running sync.WaitGroup
	changed chan struct{}
	feeds   map[feedKey]*feed
	server  server
	parsed  values.Cache
}

func connect(o *Observer, fail context.CancelCauseFunc) (*session, error) {
	settings, err := kubeclient.Config(o.Cluster.Reader())
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(settings)
	if err != nil {
		return nil, err
	}
	s := &session{Observer: o, id: rand.Text(), fail: fail, changed: make(chan struct{}, 1), feeds: map[feedKey]*feed{}}
	s.objects, err = dynamic.NewForConfigAndClient(settings, client)
	if err != nil {
		return nil, err
	}
	s.metadata, err = metadata.NewForConfigAndClient(settings, client)
	if err != nil {
		return nil, err
	}
	s.probe, err = discovery.NewDiscoveryClientForConfigAndClient(settings, client)
	return s, err
}

var (
	definitions = feedKey{resource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}}
	inputKinds  = map[flux.Kind]string{flux.ConfigMap: "configmaps", flux.Secret: "secrets"}
)

// look brings the watches into line with what the cluster has. It returns nil while some have yet to list.
func (s *session) look(ctx context.Context, isHeartbeat bool) (*pawlv1.Observation, error) {
	if err := s.refreshServer(ctx, isHeartbeat); err != nil {
		return nil, err
	}
	wanted := map[feedKey]bool{}
	isLoaded := true
	take := func(key feedKey, isOptional bool) listing {
		wanted[key] = true
		found := s.feed(ctx, key, isOptional).listing()
		isLoaded = isLoaded && found.isLoaded
		return found
	}
	take(definitions, true)
	c := &census{session: s, found: map[flux.ID]*item{}, inputs: map[flux.ID]*input{}}
	for _, watched := range s.server.watched {
		for _, namespace := range s.namespaces() {
			c.add(take(feedKey{resource: watched.resource, namespace: namespace}, watched.kind != flux.HelmRelease))
		}
	}
	if !isLoaded {
		return nil, nil
	}
	for id, in := range c.referredInputs() {
		in.listing = take(feedKey{schema.GroupVersionResource{Version: "v1", Resource: inputKinds[id.Kind]}, id.Namespace, id.Name}, true)
	}
	for _, key := range slices.Collect(maps.Keys(s.feeds)) {
		if !wanted[key] {
			s.feeds[key].stop()
			delete(s.feeds, key)
		}
	}
	if !isLoaded {
		return nil, nil
	}
	defer s.parsed.Sweep()
	return c.observation(), nil
}

func (s *session) namespaces() []string {
	if len(s.Cluster.Namespaces) == 0 {
		return []string{""}
	}
	return s.Cluster.Namespaces
}
