package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// inputResources has the resource name of each kind that can be an input.
var inputResources = map[gitops.Kind]string{gitops.ConfigMap: "configmaps", gitops.Secret: "secrets"}

// session is one connection to the API server, with its watches.
type session struct {
	// id is random. While it stays the same, the watches have been up and no change was missed.
	id           string
	cluster      config.Cluster
	valueOptions values.Options
	clock        clockwork.Clock
	clients      *clients

	// fail ends the session.
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	// changed gets a signal when any watcher's objects change.
	changed      chan struct{}
	watchers     map[watchKey]*watcher
	server       serverInfo
	parsedValues values.Cache
}

// clients are the API clients of one connection.
type clients struct {
	objects   dynamic.Interface
	discovery *discovery.DiscoveryClient
	// timeout limits each request that is not a watch.
	timeout time.Duration
}

func newSession(o *Observer, fail context.CancelCauseFunc) (*session, error) {
	connected, err := newClients(o.Cluster.ReadAccess(), o.Timeout)
	if err != nil {
		return nil, err
	}
	return &session{
		id:           rand.Text(),
		cluster:      o.Cluster,
		valueOptions: o.ValueOptions,
		clock:        o.Clock,
		clients:      connected,
		fail:         fail,
		changed:      make(chan struct{}, 1),
		watchers:     map[watchKey]*watcher{},
	}, nil
}

func newClients(access config.Access, timeout time.Duration) (*clients, error) {
	settings, err := kubeclient.Config(access)
	if err != nil {
		return nil, err
	}
	httpClient, err := rest.HTTPClientFor(settings)
	if err != nil {
		return nil, err
	}
	c := &clients{timeout: timeout}
	c.objects, err = dynamic.NewForConfigAndClient(settings, httpClient)
	if err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(settings, httpClient)
	return c, err
}

// necessity says what happens when the API server forbids a watch.
type necessity int

const (
	// required ends the session.
	required necessity = iota
	// optional marks the snapshot as forbidden, and tries again later.
	optional
)

// observe starts the watchers that the cluster's objects call for, stops the other watchers, and returns the current
// observation. It returns nil while any watcher has yet to list its objects.
func (s *session) observe(ctx context.Context, isHeartbeat bool) (*pawlv1.Observation, error) {
	if err := s.refreshServerInfo(ctx, isHeartbeat); err != nil {
		return nil, err
	}
	inUse := map[watchKey]bool{}
	isLoaded := true
	read := func(key watchKey, need necessity) snapshot {
		inUse[key] = true
		current := s.ensureWatcher(ctx, key, need).snapshot()
		isLoaded = isLoaded && current.isLoaded
		return current
	}

	crds := read(crdKey, optional)
	c := s.newCollector()
	c.fluxVersion = fluxVersionIn(crds.objects)
	c.definitions = definitionsOf(crds)
	for _, watched := range s.server.watched {
		need := s.server.necessityOf(watched.kind)
		for _, namespace := range s.namespaces() {
			c.addObjects(read(watchKey{resource: watched.resource, namespace: namespace}, need).objects)
		}
	}
	if !isLoaded {
		return nil, nil
	}

	c.readArgoCD(s.cluster.ClusterSecrets, read)
	for id, in := range c.findInputs() {
		resource := schema.GroupVersionResource{Version: "v1", Resource: inputResources[id.Kind]}
		in.snapshot = read(watchKey{resource: resource, namespace: id.Namespace, name: id.Name}, optional)
	}
	s.stopWatchersExcept(inUse)
	if !isLoaded {
		return nil, nil
	}
	defer s.parsedValues.Prune()
	return c.observation(), nil
}

func (s *session) newCollector() *collector {
	return &collector{
		sessionID:    s.id,
		server:       s.server,
		valueOptions: s.valueOptions,
		parsedValues: &s.parsedValues,
		objects:      map[gitops.ID]*object{},
		inputs:       map[gitops.ID]*input{},
	}
}

func (s *session) namespaces() []string {
	if len(s.cluster.Namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return s.cluster.Namespaces
}

// ensureWatcher returns the watcher for a key, and starts it if it is not running.
func (s *session) ensureWatcher(ctx context.Context, key watchKey, need necessity) *watcher {
	if w := s.watchers[key]; w != nil {
		return w
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{clients: s.clients, key: key, changed: s.changed, stop: stop}
	s.watchers[key] = w
	s.running.Go(func() { s.runWatcher(ctx, w, need) })
	return w
}

// runWatcher keeps a watcher going until ctx ends. A failure that a new list cannot mend ends the session.
func (s *session) runWatcher(ctx context.Context, w *watcher, need necessity) {
	for ctx.Err() == nil {
		err := w.listAndWatch(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			// The resource version is too old to watch from, so the watcher lists again.
		case apierrors.IsForbidden(err) && need == optional:
			w.markForbidden()
			_ = retry.Wait(ctx, s.clock, s.cluster.Freshness()) // the loop sees if ctx has ended
		default:
			s.fail(fmt.Errorf("watching %s: %w", w.key.resource.Resource, err))
		}
	}
}

func (s *session) stopWatchersExcept(inUse map[watchKey]bool) {
	for key, w := range s.watchers {
		if !inUse[key] {
			w.stop()
			delete(s.watchers, key)
		}
	}
}
