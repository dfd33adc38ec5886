package gitops

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxSources limits the folders of Applications that are followed in one fleet.
const maxSources = 50_000

// Follower says where an Application deploys to, and which folders it applies there.
type Follower interface {
	// Destination returns the name of the cluster that an Application deploys to.
	Destination(application *Object) string
	// Sources returns the folders that an Application applies.
	Sources(application *Object) []*Source
	// BuildRoot returns the objects that people apply by hand to start an Argo CD. It may be called concurrently.
	BuildRoot(view *origin.View, root Entry) *kustomize.Result
}

// Source is a folder of a git repository that an Application applies.
type Source struct {
	// Application is an object of the cluster that runs Argo CD.
	Application *Object
	// Index is the source's place among the Application's sources.
	Index int
	// Node is the whole source. URL, Revision and Path are its fields, and may be nil.
	Node, URL, Revision, Path *yamltree.Node
	// Dir is the folder within the repository.
	Dir string
	// Obstacle is why the source cannot be followed, whichever repository it names. It is usually nil.
	Obstacle *pawlv1.Problem
	// Build returns the objects in the folder. It may be called concurrently.
	Build func(view *origin.View) *kustomize.Result
}

// Root says how people apply an entry by hand, to give an Argo CD its first Applications.
type Root struct {
	// ValuesFile is the file that a chart is rendered with, besides its values.yaml. It is usually "".
	ValuesFile string
	// Only limits the entry to some objects, because those apply the rest. If it is empty, there is no limit.
	Only []ID
}

// Owner returns the Kustomization or the Application that applies the unit. It is nil for most entries.
func (u *Unit) Owner() *Object {
	if u.Source != nil {
		return u.Source.Application
	}
	return u.Kustomization
}

// Entry returns the entry that the unit is built from, or nil if another unit leads to it.
func (u *Unit) Entry() *Entry { return u.entry }

func (u *Unit) isAppliedByHand() bool { return u.entry != nil && u.entry.Root != nil }

// IsForArgoCD reports whether the kind is that of an Application or an ApplicationSet.
func (k Kind) IsForArgoCD() bool { return k == Application || k == ApplicationSet }

// WithArgoCDNamespace returns the ID with the namespace that an Application or an ApplicationSet usually has, if git
// gives it none.
func (id ID) WithArgoCDNamespace() ID {
	if id.Kind.IsForArgoCD() {
		id.Namespace = cmp.Or(id.Namespace, "argocd")
	}
	return id
}

// followApplication returns a unit for each folder that an Application applies. Equal Applications are followed once.
func (f *Fleet) followApplication(parent *Unit, o *Object) (children []*Unit, problems []*pawlv1.Problem) {
	if f.builder.Follower == nil {
		return nil, nil
	}
	f.hasApplications = true
	key := followedApplication{parent.Cluster, o.ID.WithArgoCDNamespace(), sha256.Sum256(o.Spec().JSON())}
	if f.followed[key] {
		return nil, nil
	}
	f.followed[key] = true
	// The Application is copied, because a later unit may replace the cluster's object in place.
	for _, source := range f.builder.Follower.Sources(new(*o)) {
		f.sourceCount++
		if f.sourceCount > maxSources {
			message := fmt.Sprintf("the fleet's Applications are above the limit of %d folders", maxSources)
			return children, []*pawlv1.Problem{problem.ErrorHidingPins(parent.at, message)}
		}
		child := &Unit{
			Source:  source,
			Parent:  parent,
			Cluster: f.ensureCluster(f.TargetCluster(o)),
			home:    parent.Cluster,
			paths:   []string{source.Dir},
			at:      o.At(source.Path, source.URL),
		}
		if !child.repeatsAncestor() {
			children = append(children, child)
		}
	}
	return children, nil
}

type followedApplication struct {
	hub  *Cluster
	id   ID
	spec [sha256.Size]byte
}

// repeatsAncestor reports whether a unit would only make again what a unit above it has made. That is no mistake,
// because an app of apps often applies itself.
func (u *Unit) repeatsAncestor() bool {
	for ancestor := u.Parent; ancestor != nil; ancestor = ancestor.Parent {
		if ancestor.Source != nil && ancestor.Cluster == u.Cluster && ancestor.Source.isSameAs(u.Source) {
			return true
		}
	}
	return false
}

// isSameAs reports whether two sources build a folder in the same way.
func (s *Source) isSameAs(other *Source) bool {
	return s.namespace() == other.namespace() && slices.Equal(s.Node.JSON(), other.Node.JSON())
}

func (s *Source) namespace() string { return s.Application.Spec().Text("destination", "namespace") }

// buildSource builds a unit that an Application applies.
func (b *fleetBuilder) buildSource(u *Unit) {
	source := u.Source
	u.variables = &variables{}
	if source.Obstacle == nil {
		u.Artifact = source.Application.GitSource(source.URL, source.Revision, source.Dir)
	}
	if obstacle := checkSource(u); obstacle != nil {
		u.problems = []*pawlv1.Problem{obstacle}
		return
	}
	b.takeObjects(u, source.Build(u.View))
	for _, o := range u.objects {
		if o.ID.Namespace == "" && source.namespace() != "" && !isClusterScoped(o.Text("kind")) {
			o.ID.Namespace = source.namespace()
		}
		o.Uncertainty = cmp.Or(o.Uncertainty, source.Application.Uncertainty)
	}
}

// buildRoot builds an entry that people apply by hand.
func (b *fleetBuilder) buildRoot(u *Unit) {
	u.variables = &variables{}
	u.Artifact = b.artifactFor(u)
	b.takeObjects(u, b.Follower.BuildRoot(u.View, *u.entry))
	if only := u.entry.Root.Only; len(only) > 0 {
		u.objects = slices.DeleteFunc(u.objects, func(o *Object) bool { return !slices.Contains(only, o.ID) })
	}
}

func (b *fleetBuilder) takeObjects(u *Unit, result *kustomize.Result) {
	u.Built = result
	u.problems = slices.Clone(result.Problems)
	for _, built := range result.Objects {
		o := &Object{Node: built.Node, Unit: u, Uncertainty: built.Uncertainty, Verbatim: result.Verbatim}
		if built.HoldsSecrets {
			o.Node = o.MapLeaves(b.maskIfFromSecret)
		}
		o.ID = IDOf(o.Node)
		u.objects = append(u.objects, o)
	}
}

var clusterScopedKinds = strings.Fields(`Namespace CustomResourceDefinition PersistentVolume StorageClass PriorityClass
	IngressClass GatewayClass RuntimeClass CSIDriver VolumeSnapshotClass APIService Node NodePool
	MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy
	ValidatingAdmissionPolicyBinding`)

// isClusterScoped goes by the kind's name, because only the API server knows for certain.
func isClusterScoped(kind string) bool {
	return slices.Contains(clusterScopedKinds, kind) || (strings.HasPrefix(kind, "Cluster") && kind != "Cluster")
}

// checkSource returns why the folder of an Application cannot be followed, or nil.
func checkSource(u *Unit) *pawlv1.Problem {
	source := u.Source
	switch {
	case source.Obstacle != nil:
		return source.Obstacle
	case u.View == nil:
		message := fmt.Sprintf("%s is not followed: its source %s", u, u.whyUnread)
		at := source.Application.At(source.URL)
		if u.IsUnreadable() {
			return problem.ErrorHidingPins(at, message)
		}
		return problem.Warning(at, message)
	case u.depth() > maxDepth:
		return problem.ErrorHidingPins(u.at, fmt.Sprintf("%s is nested deeper than the limit of %d", u, maxDepth))
	case path.IsAbs(source.Dir):
		return problem.Error(u.at, fmt.Sprintf("path %s is absolute, which Argo CD refuses", source.Dir))
	}
	_, file, err := u.View.Resolve(source.Dir)
	switch {
	case err != nil && u.Revision != "":
		message := fmt.Sprintf("%s is not followed: it takes %s from %s", u, source.Dir, u.Revision)
		return problem.Warning(u.at, message)
	case err != nil && source.Application.IsGenerated():
		// A set often names a folder for each cluster, and only some clusters have theirs.
		return problem.Error(u.at, fmt.Sprintf("path %s %v", source.Dir, err))
	case err != nil:
		return problem.ErrorHidingPins(u.at, fmt.Sprintf("path %s %v", source.Dir, err))
	case file != nil:
		return problem.ErrorHidingPins(u.at, fmt.Sprintf("path %s is a file, and Argo CD needs a folder", source.Dir))
	}
	return nil
}

// Rendered returns the result of render, which it calls only if the cache has no result for the key.
func (c *Cache) Rendered(key [sha256.Size]byte, render func() *kustomize.Result) *kustomize.Result {
	return c.renders.Get(key, render)
}

// HasApplications reports whether some cluster has an Application of Argo CD's.
func (f *Fleet) HasApplications() bool { return f.hasApplications }

// KeepWhole records that some result depends on all of the fleet's clusters, so that the fleet is not divisible.
func (f *Fleet) KeepWhole() { f.wasSearched = true }
