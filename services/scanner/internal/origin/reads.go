package origin

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// ReadLog records what is read from a snapshot, so that a result can be kept until one of its inputs changes.
//
// A read through a view from [View.For] is recorded for that cluster. Every other read is recorded as shared by the
// whole fleet. So code that knows nothing of the log can make a commit cost more, but cannot make a result stale.
type ReadLog struct {
	// Shared has the reads that were made for no cluster in particular.
	Shared *Reads

	mutex     sync.Mutex
	byCluster map[string]*Reads
}

// StartLog starts to record what is read from the snapshot, from its later views and from its edited copies.
func (s *Snapshot) StartLog() *ReadLog {
	s.log = &ReadLog{Shared: NewReads(), byCluster: map[string]*Reads{}}
	return s.log
}

// ByCluster returns the reads of each name that was given to [View.For].
func (l *ReadLog) ByCluster() map[string]*Reads {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.byCluster)
}

func (l *ReadLog) shared() *Reads {
	if l == nil {
		return nil
	}
	return l.Shared
}

func (l *ReadLog) of(cluster string) *Reads {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.byCluster[cluster] == nil {
		l.byCluster[cluster] = NewReads()
	}
	return l.byCluster[cluster]
}

// For returns the view with its reads recorded for a cluster. Equal arguments give the same pointer. The receiver may
// be nil.
func (v *View) For(cluster string) *View {
	if v == nil || v.log == nil {
		return v
	}
	return v.forClusters.Get(cluster, func() *View {
		forCluster := *v
		forCluster.reads = v.log.of(cluster)
		return &forCluster
	})
}

// WithoutLog returns the view with its reads left out of the log. It is for a step that is repeated for every commit.
func (v *View) WithoutLog() *View {
	unlogged := *v
	unlogged.reads = nil
	return &unlogged
}

// Reads is some files that were read, and some paths that were looked for. It may be added to concurrently.
type Reads struct {
	mutex sync.Mutex
	// files are paths in the repository.
	files map[string]bool
	// probes are paths in a view. An answer has depended on which files are at or below each of them.
	probes map[string]bool
}

// NewReads returns the union of some reads.
func NewReads(parts ...*Reads) *Reads {
	r := &Reads{files: map[string]bool{}, probes: map[string]bool{}}
	for _, part := range parts {
		maps.Copy(r.files, part.files)
		maps.Copy(r.probes, part.probes)
	}
	return r
}

func (r *Reads) addFile(name string) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.files[name] = true
}

func (r *Reads) addProbe(name string) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.probes[path.Dir(name)] {
		r.probes[name] = true
	}
}

// Files returns the paths of the files that were read, in no particular order.
func (r *Reads) Files() []string { return slices.Collect(maps.Keys(r.files)) }

// HasFile reports whether a file was read.
func (r *Reads) HasFile(name string) bool { return r.files[name] }

// Change is a regular file in which two snapshots differ.
type Change struct {
	Path string
	// listings has the paths whose listing may differ. It is empty if both snapshots have the file.
	listings []string
}

// NewEdit returns the change of a file's content.
func NewEdit(name string) Change { return Change{Path: name} }

// NewAdditionOrRemoval returns the change of a file that only one of two snapshots has.
func NewAdditionOrRemoval(name string) Change {
	change := Change{Path: name, listings: []string{"."}}
	// A view may start at any of the file's folders.
	segments := strings.Split(name, "/")
	for start := range segments {
		for end := start + 1; end <= len(segments); end++ {
			change.listings = append(change.listings, strings.Join(segments[start:end], "/"))
		}
	}
	return change
}

// AreAffectedBy reports whether repeating the reads may give another answer after some changes.
func (r *Reads) AreAffectedBy(changes []Change) bool {
	isProbed := func(name string) bool { return r.probes[name] }
	return slices.ContainsFunc(changes, func(change Change) bool {
		return r.files[change.Path] || slices.ContainsFunc(change.listings, isProbed)
	})
}
