package gitops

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

// Live is what a cluster has reported. Each reported text becomes a file of an in-memory tree, so that values can be
// traced to it in the same way as to a file in git.
type Live struct {
	// Destinations are the clusters that the cluster's Argo CD knows.
	Destinations []ReportedDestination

	cluster string
	objects []*pawlv1.LiveObject
	// index has a placeholder object for each input, so that Cluster.Find can look the input up.
	index *Cluster
	// inputs has the reported input behind each placeholder.
	inputs map[*Object]*pawlv1.LiveInput
	view   *origin.View
}

// NewLive indexes a cluster's report. The objects are those that join the fleet if git lacks them.
func NewLive(files *origin.Cache, cluster string, inputs []*pawlv1.LiveInput, objects []*pawlv1.LiveObject) *Live {
	l := &Live{
		cluster: cluster,
		objects: objects,
		index:   newCluster(cluster),
		inputs:  map[*Object]*pawlv1.LiveInput{},
	}
	tree := git.Memory{}
	for _, object := range objects {
		tree[l.objectPath(liveID(object))] = object.GetManifest()
	}
	for _, input := range inputs {
		for _, content := range input.GetTexts() {
			tree[l.textPath(input, content)] = content.GetText()
		}
	}
	snapshot, _ := files.Open(tree) // listing a tree in memory cannot fail
	l.view = snapshot.FullView()
	for _, input := range inputs {
		id := liveID(input)
		if l.index.Find(id) != nil {
			continue
		}
		placeholder := &Object{Node: yamltree.NewMap(), ID: id, Unit: l.newUnit(l.index, id), Verbatim: true}
		l.index.insert(placeholder)
		l.inputs[placeholder] = input
	}
	return l
}

// reportedObject is a LiveObject or a LiveInput.
type reportedObject interface {
	GetKind() string
	GetNamespace() string
	GetName() string
}

func liveID(o reportedObject) ID {
	return ID{Kind: Kind(o.GetKind()), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (l *Live) objectPath(id ID) string {
	return observation.Path(l.cluster, string(id.Kind), id.Namespace, id.Name)
}

// textPath returns the path of one key's text. A Secret's key has a stand-in for each use, so each use has a path.
func (l *Live) textPath(input *pawlv1.LiveInput, content *pawlv1.LiveText) string {
	name := l.objectPath(liveID(input)) + "/" + content.GetKey()
	if input.GetSecret() && content.GetUse() != pawlv1.KeyUse_KEY_USE_VALUES {
		name += fmt.Sprintf("#%d", content.GetUse())
	}
	return name
}

// newUnit returns the unit of a reported object, which no Kustomization has built.
func (l *Live) newUnit(cluster *Cluster, id ID) *Unit {
	return &Unit{
		Cluster:   cluster,
		Artifact:  Artifact{View: l.view},
		home:      cluster,
		paths:     []string{"."},
		at:        problem.At(l.objectPath(id), 1),
		variables: &variables{},
	}
}

// Contains reports whether a file is a part of the cluster's report. The receiver may be nil.
func (l *Live) Contains(file *origin.File) bool { return l != nil && l.view.Lookup(file.Path) == file }

// input returns a reported input. It returns nil if nothing in the cluster refers to it. The receiver may be nil.
func (l *Live) input(id ID, use pawlv1.KeyUse) (*Input, pawlv1.Presence) {
	if l == nil || l.index.Find(id) == nil {
		return nil, pawlv1.Presence_PRESENCE_UNSPECIFIED
	}
	placeholder := l.index.Find(id)
	reported := l.inputs[placeholder]
	input := &Input{
		Object:     placeholder,
		Data:       map[string]*yamltree.Node{},
		WhyUnknown: "read from the cluster only once an object in the cluster refers to it in this way",
		IsSecret:   reported.GetSecret(),
		IsLive:     true,
		IsAbsent:   reported.GetPresence() == pawlv1.Presence_PRESENCE_ABSENT,
	}
	for _, key := range reported.GetKeys() {
		input.Data[key] = nil
	}
	for _, content := range reported.GetTexts() {
		if content.GetUse() == use {
			input.Data[content.GetKey()] = l.view.Lookup(l.textPath(reported, content)).Data()
		}
	}
	if reported.GetPresence() == pawlv1.Presence_PRESENCE_FORBIDDEN {
		input.MayHaveMoreKeys = true
		input.WhyUnknown = "not in git, and the cluster does not let Pawl read it"
	}
	return input, reported.GetPresence()
}

// addLiveObjects gives each cluster the reported releases that git lacks, and the sources that git lacks for them.
func (f *Fleet) addLiveObjects() {
	isRelease := func(o *pawlv1.LiveObject) bool { return Kind(o.GetKind()) == HelmRelease }
	for _, name := range slices.Sorted(maps.Keys(f.builder.Live)) {
		live := f.builder.Live[name]
		var notInGit []*pawlv1.LiveObject
		for _, reported := range live.objects {
			if f.byName[name].Find(liveID(reported)) == nil {
				notInGit = append(notInGit, reported)
			}
		}
		if !slices.ContainsFunc(notInGit, isRelease) {
			continue
		}
		cluster := f.ensureCluster(name)
		for _, reported := range notInGit {
			f.addLiveObject(cluster, live, reported)
		}
	}
}

func (f *Fleet) addLiveObject(cluster *Cluster, live *Live, reported *pawlv1.LiveObject) {
	id := liveID(reported)
	u := live.newUnit(cluster, id)
	documents := live.view.Lookup(u.at.GetFile()).Manifest().Documents
	if len(documents) != 1 || IDOf(documents[0]) != id {
		const message = "skipped: the cluster has reported a manifest that cannot be read"
		f.Problems = append(f.Problems, problem.Warning(u.at, message))
		return
	}
	u.Live = reported
	_, _ = cluster.add(&Object{Node: documents[0], ID: id, Unit: u, Verbatim: true}) // git has no duplicate of it
	f.Units = append(f.Units, u)
}
