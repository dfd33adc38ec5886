package gitops

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// bootstrapName is the name of the source, Kustomization and namespace that flux bootstrap makes.
const bootstrapName = "flux-system"

// Artifact is the files that a Flux source provides, as far as they can be taken from this repository.
type Artifact struct {
	// View is nil if the source is not built from this repository.
	View *origin.View
	// IsSiblingBranch is true if the source follows another branch, which Pawl reads separately.
	IsSiblingBranch bool
	// Revision names what the source follows, as "branch live", if that is not the branch being read.
	Revision string

	// isFixed is true for an Application's source that follows a tag or a commit of this repository.
	isFixed bool
	// whyUnread says why View is nil. In a message it comes after the source's name.
	whyUnread string
	// caveat warns that View is a guess, or is not at this commit. In a message it comes after the source's name.
	caveat string
	// assumedBranch is the branch that the source follows, where it is not known which branch is being read.
	assumedBranch string
	// from is set if the source names another repository of the fleet.
	from memberSource
}

// MayHaveOtherCharts reports whether a chart in View may differ from the one that the cluster gets. View has a
// branch's tip, also where the source follows a tag, a commit or another branch of a member.
func (a Artifact) MayHaveOtherCharts() bool {
	return a.isFixed || (a.from.member != nil && a.Revision != "")
}

type sourceViewKey struct{ dir, ignore string }

func (b *fleetBuilder) sourceView(dir, ignore string) *origin.View {
	return b.sourceViews.Get(sourceViewKey{dir, ignore}, func() *origin.View {
		return SourceView(b.Snapshot, dir, ignore)
	})
}

// Artifact returns the files of one of a cluster's sources. dir is the folder that the caller needs from it. If the
// source's URL does not settle whether it is this repository, the existence of that folder does.
func (f *Fleet) Artifact(cluster *Cluster, id ID, dir string) Artifact {
	return f.builder.artifact(cluster, id, dir)
}

// artifactFor returns the files that a unit is built from. What is read from them counts as read by its cluster.
func (b *fleetBuilder) artifactFor(u *Unit) Artifact {
	if u.isAppliedByHand() {
		return Artifact{View: b.plainView(".").For(u.Cluster.Name)}
	}
	if u.Kustomization == nil {
		return Artifact{View: b.sourceView(".", "").For(u.Cluster.Name)}
	}
	artifact := b.artifact(u.home, u.Kustomization.ReferencedID(u.Kustomization.Spec("sourceRef")), u.paths[0])
	artifact.View = artifact.View.For(u.Cluster.Name)
	return artifact
}

func (b *fleetBuilder) artifact(cluster *Cluster, id ID, dir string) Artifact {
	object := cluster.Find(id)
	ignore := ""
	if object != nil {
		ignore = object.Spec().Text("ignore")
	}
	if folder := b.declaredFolder(id); folder != "" {
		return Artifact{View: b.sourceView(folder, ignore), Revision: b.otherRevision(object)}
	}
	if artifact, isMember := b.memberArtifact(cluster, object, dir); isMember {
		return artifact
	}
	switch id.Kind {
	case GitRepository:
		return b.gitArtifact(cluster, id, b.sourceView(".", ignore), dir)
	case ExternalArtifact:
		return b.generatedArtifact(cluster, id)
	case OCIRepository, Bucket:
		return b.packedArtifact(cluster, id, ignore, dir)
	default:
		return Artifact{whyUnread: "is of no kind that Flux knows"}
	}
}

// declaredFolder returns the folder of this repository that pawl.yaml says a source is built from, or "".
func (b *fleetBuilder) declaredFolder(id ID) string {
	for _, declared := range b.Policy.Sources {
		if declared.Repository == "" && declares(declared, id) {
			return declared.Path
		}
	}
	return ""
}

// gitArtifact decides whether a GitRepository that pawl.yaml does not declare is this repository, of which view has
// the files, and whether it follows the branch being read.
func (b *fleetBuilder) gitArtifact(cluster *Cluster, id ID, view *origin.View, dir string) Artifact {
	const hint = "; if it is this repository, say so under sources in pawl.yaml"
	_, _, err := view.For(cluster.Name).Resolve(dir)
	hasDir := err == nil && dir != "."
	repository := cluster.Find(id)
	if repository == nil {
		if id.Name == bootstrapName || hasDir {
			return Artifact{View: view}
		}
		return Artifact{whyUnread: "is not in git, so its repository is unknown" + hint}
	}

	// The source that flux bootstrap or a FluxInstance made is this repository, so other sources are compared with it.
	bootstrap := repository
	if root := cluster.rootSource(); root != nil && root.ID.Kind == GitRepository {
		bootstrap = root
	}
	hasOtherBootstrap := bootstrap.ID != repository.ID
	url := repository.Spec().Text("url")
	hasBootstrapURL := hasOtherBootstrap && SameRepository(url, bootstrap.Spec().Text("url"))
	isRoot := id.Name == bootstrapName || repository.isSync
	isThisRepository := isRoot || hasBootstrapURL || SameRepository(url, b.URL)
	mayBeThisRepository := hasDir && !hasOtherBootstrap
	if !isThisRepository && !mayBeThisRepository {
		return Artifact{whyUnread: "is another repository; to follow it, list it or add it with --with" + hint}
	}

	revision := b.otherRevision(repository)
	branch := followedBranch(repository)
	isThisBranch := branch != "" && branch == b.Branch
	switch {
	case branch != "" && !isThisBranch && b.isSiblingBranch(branch):
		return Artifact{View: view, IsSiblingBranch: true, Revision: revision}
	case !isThisBranch && !slices.Equal(repository.Spec("ref").JSON(), bootstrap.Spec("ref").JSON()):
		const why = "is another revision of this repository, which is not followed from here"
		return Artifact{whyUnread: why, Revision: revision}
	case branch == "":
		const caveat = "is fixed to a tag or a commit, so updates reach the cluster only when that ref is changed"
		return Artifact{View: view, caveat: caveat, Revision: revision}
	case b.Branch != "" && !isThisBranch:
		caveat := fmt.Sprintf("follows %s, so updates on %s reach the cluster only when they are merged",
			revision, b.Branch)
		return Artifact{View: view, caveat: caveat, Revision: revision}
	case !isThisRepository:
		const caveat = "is assumed to be this repository, as its path exists here; " +
			"confirm that under sources in pawl.yaml"
		return Artifact{View: view, caveat: caveat}
	case b.Branch == "":
		return Artifact{View: view, assumedBranch: branch}
	}
	return Artifact{View: view}
}
