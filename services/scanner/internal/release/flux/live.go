package flux

import (
	"fmt"
	"maps"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Live is what a cluster has reported. Each text is a file of a tree of its own, so that it is traced as git's are.
type Live struct {
	cluster string
	objects []*pawlv1.LiveObject
	// index finds an input by its ID, and inputs has the rest of it.
	index  *Cluster
	inputs map[*Object]*pawlv1.LiveInput
	view   *origin.View
}

// NewLive takes a cluster's inputs, and those of its objects that are to count if git lacks them.
func NewLive(cache *origin.Cache, cluster string, inputs []*pawlv1.LiveInput, objects []*pawlv1.LiveObject) *Live {
	l := &Live{cluster: cluster, objects: objects, index: newCluster(cluster), inputs: map[*Object]*pawlv1.LiveInput{}}
	tree := git.Memory{}
	for _, object := range objects {
		tree[l.pathOf(liveID(object))] = object.GetManifest()
	}
	for _, input := range inputs {
		for _, text := range input.GetTexts() {
			tree[l.pathOfText(input, text)] = text.GetText()
		}
	}
	snapshot, _ := cache.Open(tree) // memory can always be listed
	l.view = snapshot.Whole()
	for _, input := range inputs {
		o := &Object{Node: yamltree.NewMap(), ID: liveID(input), Unit: l.unit(l.index, liveID(input)), Verbatim: true}
		if l.index.Find(o.ID) == nil {
			_, _ = l.index.add(o) // it is new
			l.inputs[o] = input
		}
	}
	return l
}

func liveID(o interface {
	GetKind() string
	GetNamespace() string
	GetName() string
},
) ID {
	return ID{Kind(o.GetKind()), o.GetNamespace(), o.GetName()}
}

func (l *Live) pathOf(id ID) string {
	return observation.Path(l.cluster, string(id.Kind), id.Namespace, id.Name)
}

// pathOfText tells a Secret's stand-ins apart, as a key has one for each use.
func (l *Live) pathOfText(input *pawlv1.LiveInput, text *pawlv1.LiveText) string {
	name := l.pathOf(liveID(input)) + "/" + text.GetKey()
	if input.GetSecret() && text.GetUse() != pawlv1.KeyUse_KEY_USE_VALUES {
		name += fmt.Sprintf("#%d", text.GetUse())
	}
	return name
}

func (l *Live) unit(c *Cluster, id ID) *Unit {
	return &Unit{Cluster: c, home: c, Offer: Offer{View: l.view}, paths: []string{"."}, at: problem.At(l.pathOf(id), 1), variables: &variables{}}
}

// Holds reports whether a file is one of the cluster's. It takes a nil Live.
func (l *Live) Holds(file *origin.File) bool { return l != nil && l.view.Lookup(file.Path) == file }

// input returns nil for what nothing in the cluster refers to.
func (l *Live) input(id ID, use pawlv1.KeyUse) (*Input, pawlv1.Presence) {
	if l == nil || l.index.Find(id) == nil {
		return nil, pawlv1.Presence_PRESENCE_UNSPECIFIED
	}
	o := l.index.Find(id)
	live := l.inputs[o]
	input := &Input{Object: o, Data: map[string]*yamltree.Node{}, IsSecret: live.GetSecret(), IsLive: true, Why: "read from the cluster only once something there uses it in this way"}
	for _, key := range live.GetKeys() {
		input.Data[key] = nil
	}
	for _, text := range live.GetTexts() {
		if text.GetUse() == use {
			input.Data[text.GetKey()] = l.view.Lookup(l.pathOfText(live, text)).Data()
		}
	}
	input.IsAbsent = live.GetPresence() == pawlv1.Presence_PRESENCE_ABSENT
	if live.GetPresence() == pawlv1.Presence_PRESENCE_FORBIDDEN {
		input.IsOpen = true
		input.Why = "not in git, and the cluster does not let Pawl read it"
	}
	return input, live.GetPresence()
}

// addLive gives each cluster the releases that git does not have, and the sources that git lacks for them.
func (f *Fleet) addLive() {
	for _, name := range slices.Sorted(maps.Keys(f.build.Live)) {
		l := f.build.Live[name]
		isNew := func(o *pawlv1.LiveObject) bool { return f.byName[name].Find(liveID(o)) == nil }
		if !slices.ContainsFunc(l.objects, func(o *pawlv1.LiveObject) bool { return Kind(o.GetKind()) == HelmRelease && isNew(o) }) {
			continue
		}
		c := f.cluster(name)
		for _, live := range slices.DeleteFunc(slices.Clone(l.objects), func(o *pawlv1.LiveObject) bool { return !isNew(o) }) {
			u := l.unit(c, liveID(live))
			documents := l.view.Lookup(u.at.GetFile()).Manifest().Documents
			if len(documents) != 1 || IDOf(documents[0]) != liveID(live) {
				f.Problems = append(f.Problems, problem.Warning(u.at, "passed over: the cluster has reported a manifest that cannot be read"))
				continue
			}
			u.Live = live
			_, _ = c.add(&Object{Node: documents[0], ID: liveID(live), Unit: u, Verbatim: true}) // it is new
			f.Units = append(f.Units, u)
		}
	}
}
