package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// minWatchInterval is the least time between the starts of two watches by one watcher.
const minWatchInterval = 500 * time.Millisecond

// watchKey selects the objects to watch. An input is watched by its name, so that no other Secret is ever read.
type watchKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
	// labels is a label selector, or "".
	labels string
}

// crdKey selects the CustomResourceDefinitions. They also show when the served APIs change.
var crdKey = watchKey{resource: schema.GroupVersionResource{
	Group:    "apiextensions.k8s.io",
	Version:  "v1",
	Resource: "customresourcedefinitions",
}}

// watcher lists some objects and then watches them. An informer would not do: it hides whether its watch is up, and a
// soak must not go on counting while the watch is down.
type watcher struct {
	clients *clients
	key     watchKey
	// changed gets a signal after each change.
	changed chan<- struct{}
	stop    context.CancelFunc

	mutex       sync.Mutex
	objects     map[gitops.ID]*object
	isForbidden bool
	changes     int
}

// snapshot is a watcher's state at one moment.
type snapshot struct {
	objects []*object
	// isLoaded is true once the first list has succeeded or was forbidden.
	isLoaded    bool
	isForbidden bool
	// changes counts the lists and events so far.
	changes int
}

func (w *watcher) snapshot() snapshot {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return snapshot{
		objects:     slices.Collect(maps.Values(w.objects)),
		isLoaded:    w.changes > 0,
		isForbidden: w.isForbidden,
		changes:     w.changes,
	}
}

// update calls change with the mutex held, and signals the change.
func (w *watcher) update(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change()
	w.changes++
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watcher) markForbidden() {
	w.update(func() {
		w.objects = nil
		w.isForbidden = true
	})
}

// listAndWatch lists the objects, and then watches them until an error occurs; it never returns nil. The API server
// ends every watch after a while, and the next watch resumes from the last resource version.
func (w *watcher) listAndWatch(ctx context.Context) error {
	listed, resourceVersion, err := w.list(ctx)
	if err != nil {
		return err
	}
	for isFirst := true; ; isFirst = false {
		started := time.Now()
		events, err := w.startWatch(ctx, resourceVersion)
		if err != nil {
			return err
		}
		// The list counts only once its watch is up.
		if isFirst {
			w.update(func() {
				w.objects = listed
				w.isForbidden = false
			})
		}
		resourceVersion, err = w.applyEvents(events, resourceVersion)
		if err != nil {
			return err
		}
		if err := retry.Wait(ctx, clockwork.NewRealClock(), minWatchInterval-time.Since(started)); err != nil {
			return err
		}
	}
}

func (w *watcher) listOptions(resourceVersion string) metav1.ListOptions {
	options := metav1.ListOptions{ResourceVersion: resourceVersion, AllowWatchBookmarks: resourceVersion != ""}
	options.LabelSelector = w.key.labels
	if w.key.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", w.key.name).String()
	}
	return options
}

func (w *watcher) list(ctx context.Context) (objects map[gitops.ID]*object, resourceVersion string, err error) {
	options := w.listOptions("")
	if w.key == crdKey {
		options.Limit = definitionsPerPage
	}
	objects = map[gitops.ID]*object{}
	for {
		page, err := w.listPage(ctx, options)
		if err != nil {
			return nil, "", err
		}
		for i := range page.Items {
			o, err := newObject(&page.Items[i])
			if err != nil {
				return nil, "", err
			}
			o.reduce(w.key)
			objects[o.ID] = o
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return objects, page.GetResourceVersion(), nil
		}
	}
}

func (w *watcher) listPage(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	ctx, cancel := context.WithTimeout(ctx, w.clients.timeout)
	defer cancel()
	return w.clients.objects.Resource(w.key.resource).Namespace(w.key.namespace).List(ctx, options)
}

func (w *watcher) startWatch(ctx context.Context, resourceVersion string) (watch.Interface, error) {
	options := w.listOptions(resourceVersion)
	return w.clients.objects.Resource(w.key.resource).Namespace(w.key.namespace).Watch(ctx, options)
}

// applyEvents applies a watch's events until the watch ends, and returns the last resource version.
func (w *watcher) applyEvents(events watch.Interface, resourceVersion string) (string, error) {
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		o, err := newObject(event.Object)
		if err != nil {
			return "", err
		}
		resourceVersion = o.meta.GetResourceVersion()
		switch event.Type {
		case watch.Bookmark:
		case watch.Deleted:
			w.update(func() { delete(w.objects, o.ID) })
		default:
			o.reduce(w.key)
			w.update(func() { w.objects[o.ID] = o })
		}
	}
	return resourceVersion, nil
}
