package gitops

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

const whyArtifactUnread = "is not read; if it is built from this repository, say so under sources in pawl.yaml; " +
	"if from another, add that with --with"

// packedArtifact decides whether an OCIRepository or a Bucket that pawl.yaml does not declare is built from a folder
// of this repository. dir is the folder that the caller needs from the source.
func (b *fleetBuilder) packedArtifact(cluster *Cluster, id ID, ignore, dir string) Artifact {
	source := cluster.Find(id)
	root := cluster.rootSource()
	isRoot := id.Name == bootstrapName || (source != nil && root != nil && hasSameContent(source, root))
	// Without a known root, any OCIRepository may be the root. Every artifact has the path ".", so that says nothing.
	mayBeRoot := root == nil && id.Kind == OCIRepository && dir != "."
	if !isRoot && !mayBeRoot {
		return Artifact{whyUnread: whyArtifactUnread}
	}

	folders := b.packedFolders(cluster, id, dir)
	switch {
	case len(folders) == 0:
		return Artifact{whyUnread: whyArtifactUnread}
	case len(folders) > 1:
		const why = "may be built from the folder %s or from %s; say which under sources in pawl.yaml"
		return Artifact{whyUnread: fmt.Sprintf(why, folders[0], folders[1])}
	}
	artifact := Artifact{View: b.sourceView(folders[0], ignore), Revision: b.otherArtifact(source)}
	if !isRoot && !artifact.View.For(cluster.Name).IsDir(dir) {
		return Artifact{whyUnread: whyArtifactUnread}
	}
	if artifact.Revision != "" {
		artifact.caveat = "follows " + artifact.Revision + ", so updates reach the cluster only when they are released"
	} else if !isRoot {
		artifact.caveat = "is assumed to be built from this repository, as its path exists here; " +
			"confirm that under sources in pawl.yaml"
	}
	return artifact
}

func hasSameContent(a, b *Object) bool {
	differs := func(key string) bool { return !slices.Equal(a.Spec(key).JSON(), b.Spec(key).JSON()) }
	return a.ID.Kind == b.ID.Kind && !slices.ContainsFunc([]string{"url", "ref", "bucketName", "prefix"}, differs)
}

// packedFolders returns the folders of the repository that a root source may be built from. Such a folder holds the
// cluster's entry. The first Kustomization whose path exists decides, so that all Kustomizations get the same answer.
func (b *fleetBuilder) packedFolders(cluster *Cluster, id ID, dir string) []string {
	view := b.wholeView().For(cluster.Name)
	candidates := []string{"."}
	for _, entry := range cluster.entryPaths {
		for folder := entry; !slices.Contains(candidates, folder); folder = path.Dir(folder) {
			candidates = append(candidates, folder)
		}
	}
	var folders []string
	decides := func(o *Object) bool {
		if o.ID.Kind != Kustomization || o.ReferencedID(o.Spec("sourceRef")) != id {
			return false
		}
		specPath := KustomizationPath(o.Node)
		folders = foldersWith(view, candidates, specPath, cluster.entryPaths)
		return len(folders) > 0 && (specPath != "." || o.isSync)
	}
	if slices.ContainsFunc(cluster.sync, decides) || cluster.findFunc(Kustomization, decides) != nil {
		return folders
	}
	return foldersWith(view, candidates, dir, cluster.entryPaths)
}

// foldersWith returns the candidates that have a folder dir. A candidate in which dir is an entry comes alone.
func foldersWith(view *origin.View, candidates []string, dir string, entryPaths []string) []string {
	var found []string
	for _, candidate := range candidates {
		inside := path.Join(candidate, dir)
		switch {
		case !view.IsDir(inside):
		case slices.Contains(entryPaths, inside):
			return []string{candidate}
		default:
			found = append(found, candidate)
		}
	}
	return found
}

// branchTag matches the tags that a pipeline usually moves with every commit.
var branchTag = regexp.MustCompile(`^(latest|main|master)$`)

// otherArtifact names what an OCIRepository follows, or returns "" if that may be pushed for every commit.
func (b *fleetBuilder) otherArtifact(source *Object) string {
	if source == nil || source.ID.Kind != OCIRepository {
		return ""
	}
	ref := source.Spec("ref")
	tag := cmp.Or(ref.Text("tag"), "latest")
	switch {
	case ref.Text("digest") != "":
		return "an artifact's digest"
	case ref.Text("semver") != "":
		return "the artifacts in a range"
	case IsUnknown(ref):
		return "an artifact whose tag is unknown"
	case branchTag.MatchString(tag) || tag == strings.ReplaceAll(b.Branch, "/", "-"):
		return ""
	default:
		return "the artifact tagged " + tag
	}
}
