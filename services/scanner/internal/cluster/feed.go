package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// feedKey selects objects. An input is watched by its name, so that no other Secret is ever read.
type feedKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

// item is an object as the cluster has it.
type item struct {
	*flux.Object
	meta metav1.Object
	// written is when it was last changed, as far as it records that.
	written time.Time
}

// feed lists and then watches. An informer would not do: it hides whether its watch is up,
// and a soak must not go on counting while it is not.
type feed struct {
	*session
	key  feedKey
	stop context.CancelFunc

	mutex sync.Mutex
	items map[flux.ID]*item
	state listing
}

// listing is a feed's objects at one moment.
type listing struct {
	items                 []*item
	isLoaded, isForbidden bool
	changes               int
}

// feed returns the one for a key, starting it if need be. Unless it is optional, being refused ends the session.
func (s *session) feed(ctx context.Context, key feedKey, isOptional bool) *feed {
	if s.feeds[key] != nil {
		return s.feeds[key]
	}
	f := &feed{session: s, key: key}
	ctx, f.stop = context.WithCancel(ctx)
	s.feeds[key] = f
	s.running.Go(func() {
		for ctx.Err() == nil {
			switch err := f.follow(ctx); {
			case ctx.Err() != nil, apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			case apierrors.IsForbidden(err) && isOptional:
				f.update(func() {
					f.items = nil
					f.state.isForbidden = true
				})
				_ = httpclient.Wait(ctx, s.Clock, s.Cluster.Freshness()) // the loop sees if ctx has ended
			default:
				s.fail(fmt.Errorf("watching %s: %w", key.resource.Resource, err))
			}
		}
	})
	return f
}

func (f *feed) listing() listing {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	now := f.state
	now.items = slices.Collect(maps.Values(f.items))
	return now
}

func (f *feed) update(change func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change()
	f.state.isLoaded = true
	f.state.changes++
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *feed) options(resourceVersion string) metav1.ListOptions {
	options := metav1.ListOptions{ResourceVersion: resourceVersion, AllowWatchBookmarks: resourceVersion != ""}
	if f.key.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.key.name).String()
	}
	return options
}

func (f *feed) list(ctx context.Context) (items map[flux.ID]*item, resourceVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	var list interface {
		runtime.Object
		metav1.ListInterface
	}
	if f.key == definitions {
		list, err = f.metadata.Resource(f.key.resource).List(ctx, f.options(""))
	} else {
		list, err = f.objects.Resource(f.key.resource).Namespace(f.key.namespace).List(ctx, f.options(""))
	}
	if err != nil {
		return nil, "", err
	}
	items = map[flux.ID]*item{}
	return items, list.GetResourceVersion(), meta.EachListItem(list, func(object runtime.Object) error {
		read, err := newItem(object)
		if err == nil {
			items[read.ID] = read
		}
		return err
	})
}

func (f *feed) watch(ctx context.Context, resourceVersion string) (watch.Interface, error) {
	if f.key == definitions {
		return f.metadata.Resource(f.key.resource).Watch(ctx, f.options(resourceVersion))
	}
	return f.objects.Resource(f.key.resource).Namespace(f.key.namespace).Watch(ctx, f.options(resourceVersion))
}

// follow goes on from where a watch ended, as the server ends each after a while. It never returns nil.
func (f *feed) follow(ctx context.Context) error {
	listed, resourceVersion, err := f.list(ctx)
	for err == nil {
		var events watch.Interface
		started := time.Now()
		events, err = f.watch(ctx, resourceVersion)
		if err != nil {
			break
		}
		if listed != nil {
			f.update(func() {
				f.items = listed
				f.state.isForbidden = false
				listed = nil
			})
		}
		resourceVersion, err = f.drain(events, resourceVersion)
		if err == nil {
			err = httpclient.Wait(ctx, clockwork.NewRealClock(), firstRetry-time.Since(started))
		}
	}
	return err
}

func (f *feed) drain(events watch.Interface, resourceVersion string) (string, error) {
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		read, err := newItem(event.Object)
		if err != nil {
			return "", err
		}
		resourceVersion = read.meta.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.update(func() {
				f.items[read.ID] = read
				if event.Type == watch.Deleted {
					delete(f.items, read.ID)
				}
			})
		}
	}
	return resourceVersion, nil
}

func newItem(object runtime.Object) (*item, error) {
	fields, err := meta.Accessor(object)
	if err != nil {
		return nil, err
	}
	written := fields.GetCreationTimestamp().Time
	for _, entry := range fields.GetManagedFields() {
		if entry.Time != nil {
			written = schedule.Later(written, entry.Time.Time)
		}
	}
	fields.SetManagedFields(nil)
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	node, err := yamltree.FromJSON(encoded)
	if err != nil {
		return nil, err
	}
	return &item{&flux.Object{Node: node, ID: flux.IDOf(node)}, meta.AsPartialObjectMetadata(fields), written}, nil
}
