package flux

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// bootstrapName is the name of the source, Kustomization and namespace that flux bootstrap makes.
const bootstrapName = "flux-system"

// Offer is what a source has for those who refer to it.
type Offer struct {
	// View is nil if the source is not built from this repository. Why then follows its name in a sentence.
	View *origin.View
	Why  string
	// Caveat follows its name too, if it is followed on a guess or is not at this commit.
	Caveat string
	// IsSiblings is true if it is another branch, which the installation reads by itself.
	IsSiblings bool
	// Follows names the revision of this repository that it has, as "branch live", if that is not the one being read.
	Follows string
	// branch is the branch of this repository that it has, where it is not known which is being read.
	branch string
}

type viewKey struct{ dir, ignore string }

func (b *build) view(dir, ignore string) *origin.View {
	return b.views.Get(viewKey{dir, ignore}, func() *origin.View { return SourceView(b.Snapshot, dir, ignore) })
}

// Offer finds a source's files. dir is what is wanted of it, which may tell whether it is this repository.
func (f *Fleet) Offer(in *Cluster, id ID, dir string) Offer { return f.build.offer(in, id, dir) }

func (b *build) offer(in *Cluster, id ID, dir string) Offer {
	source := in.Find(id)
	ignore := ""
	if source != nil {
		ignore = source.Spec().Text("ignore")
	}
	for _, declared := range b.Policy.Sources {
		if declared.Kind == string(id.Kind) && declared.Name == id.Name && sameNamespace(declared.Namespace, id.Namespace) {
			return Offer{View: b.view(declared.Path, ignore), Follows: b.otherRevision(source)}
		}
	}
	switch id.Kind {
	case GitRepository:
		return b.gitOffer(in, id, source, b.view(".", ignore), dir)
	case ExternalArtifact:
		return b.artifactOffer(in, id)
	case OCIRepository, Bucket:
		return Offer{Why: "is not read; if it is built from this repository, say so under sources in pawl.yaml"}
	default:
		return Offer{Why: "is of no kind that Flux knows"}
	}
}

func (b *build) gitOffer(in *Cluster, id ID, source *Object, view *origin.View, dir string) Offer {
	const hint = "; if it is this one, say so under sources in pawl.yaml"
	_, _, err := view.Resolve(dir)
	if source == nil {
		if id.Name == bootstrapName || err == nil && dir != "." {
			return Offer{View: view}
		}
		return Offer{Why: "is not in git, so its repository is unknown" + hint}
	}
	bootstrap := cmp.Or(in.Find(ID{GitRepository, bootstrapName, bootstrapName}), source)
	url := source.Spec().Text("url")
	isOurs := id.Name == bootstrapName || SameRepository(url, b.URL) || bootstrap != source && SameRepository(url, bootstrap.Spec().Text("url"))
	follows := b.otherRevision(source)
	switch branch := BranchOf(source); {
	case !isOurs && (bootstrap != source || err != nil || dir == "."):
		return Offer{Why: "is another repository, which is not followed from here" + hint}
	case branch != "" && branch != b.Branch && b.isSiblings(branch):
		return Offer{View: view, IsSiblings: true, Follows: follows}
	case (branch == "" || branch != b.Branch) && !slices.Equal(source.Spec("ref").JSON(), bootstrap.Spec("ref").JSON()):
		return Offer{Why: "is another revision of this repository, which is not followed from here", Follows: follows}
	case branch == "":
		const caveat = "is fixed to a tag or a commit, so updates reach the cluster only when that moves"
		return Offer{View: view, Caveat: caveat, Follows: follows}
	case b.Branch != "" && branch != b.Branch:
		caveat := fmt.Sprintf("follows %s, so updates on %s reach the cluster only when they are merged", follows, b.Branch)
		return Offer{View: view, Caveat: caveat, Follows: follows}
	case !isOurs:
		return Offer{View: view, Caveat: "is taken for this repository, as its path exists here; confirm that under sources in pawl.yaml"}
	case b.Branch == "":
		return Offer{View: view, branch: branch}
	}
	return Offer{View: view}
}

// otherRevision names what a GitRepository follows, or returns "" if that may be the branch being read.
func (b *build) otherRevision(source *Object) string {
	if source == nil || source.ID.Kind != GitRepository {
		return ""
	}
	switch branch := BranchOf(source); {
	case branch == "":
		return "a tag or a commit"
	case branch == b.Branch || b.Branch == "" && !b.isSiblings(branch):
		return ""
	default:
		return "branch " + branch
	}
}

// isSiblings takes a sibling that names no branch to be on the usual default.
func (b *build) isSiblings(branch string) bool {
	return slices.Contains(b.Siblings, branch) || slices.Contains(b.Siblings, "") && (branch == "main" || branch == "master")
}

// BranchOf returns the branch that a GitRepository follows, or "" if it is fixed some other way.
func BranchOf(source *Object) string {
	ref := source.Spec("ref")
	if branch, isBranch := strings.CutPrefix(ref.Text("name"), "refs/heads/"); isBranch && ref.Text("commit") == "" {
		return branch
	}
	if ref.Text("commit")+ref.Text("name")+ref.Text("semver")+ref.Text("tag") != "" {
		return ""
	}
	return cmp.Or(ref.Text("branch"), "master")
}

var gitURL = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?([^/:]+)(?::\d+/|[:/])/*(.+?)(?:\.git)?/*$`)

// SameRepository reports whether two URLs differ only in protocol, user, port or ending.
func SameRepository(a, b string) bool {
	x := gitURL.FindStringSubmatch(strings.ToLower(a))
	y := gitURL.FindStringSubmatch(strings.ToLower(b))
	return x != nil && y != nil && slices.Equal(x[1:], y[1:])
}

func (b *build) artifactOffer(in *Cluster, id ID) Offer {
	var artifact *yamltree.Node
	generator := in.search(ArtifactGenerator, func(o *Object) bool {
		artifacts := o.Spec().List("artifacts")
		i := slices.IndexFunc(artifacts, func(a *yamltree.Node) bool { return a.Text("name") == id.Name })
		artifact = o.Spec("artifacts").Item(max(i, 0))
		return i >= 0 && sameNamespace(o.ID.Namespace, id.Namespace)
	})
	if generator == nil {
		return Offer{Why: "is made by no ArtifactGenerator in git"}
	}
	key := string(artifact.JSON())
	isSiblings := false
	var views []*origin.View
	var follows, branch string
	for _, step := range artifact.List("copy") {
		from := b.copySource(in, generator, step.Text("from"))
		if from.View == nil {
			return from
		}
		views = append(views, from.View)
		key = fmt.Sprintf("%s %p", key, from.View)
		isSiblings = isSiblings || from.IsSiblings
		follows = cmp.Or(follows, from.Follows)
		branch = cmp.Or(branch, from.branch)
	}
	offer := b.artifacts.Get(key, func() Offer {
		entries := map[string]git.Entry{}
		for i, step := range artifact.List("copy") {
			_, pattern, _ := strings.Cut(step.Text("from"), "/")
			if err := copyFiles(entries, views[i], pattern, step); err != nil {
				return Offer{Why: err.Error()}
			}
		}
		return Offer{View: b.Snapshot.NewView(entries, nil)}
	})
	offer.IsSiblings = isSiblings
	offer.Follows = follows
	offer.branch = branch
	return offer
}

func (b *build) copySource(in *Cluster, generator *Object, from string) Offer {
	alias, pattern, _ := strings.Cut(strings.TrimPrefix(from, "@"), "/")
	for _, reference := range generator.Spec().List("sources") {
		if id := generator.Refers(reference); reference.Text("alias") == alias && id.Kind != ExternalArtifact {
			offer := b.offer(in, id, path.Dir(pattern))
			if offer.View == nil {
				offer.Why = fmt.Sprintf("copies from %s, which %s", id, offer.Why)
			}
			return offer
		}
	}
	return Offer{Why: fmt.Sprintf("copies from @%s, which is no source that Pawl can follow", alias)}
}
