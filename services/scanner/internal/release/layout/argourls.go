package layout

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// urlUse is what the repository's files ask of one git URL.
type urlUse struct {
	// paths says of each path whether it must exist.
	paths                map[string]bool
	followsDefaultBranch bool
}

// urlUses is keyed by the URL's address.
type urlUses map[string]*urlUse

// judgeURLs decides which of the URLs in Applications name this repository. A directory has no URL, and a fork has
// another than its files do. So unless some Application has the repository's own URL, that URL wins whose paths exist
// here most often, along with those of the same name under other owners. built has the objects of an earlier
// build, which show the URLs that templates make.
func (a *argoFinder) judgeURLs(built []*gitops.Unit) gitops.WrittenURLs {
	uses := urlUses{}
	for _, file := range a.files {
		for _, document := range file.Manifest().Documents {
			uses.collect(document, nil)
		}
	}
	for _, u := range built {
		for _, o := range u.Objects() {
			if o.ID.Kind.IsForArgoCD() && repopath.Member(o.At().GetFile()) == "" {
				uses.collect(o.Node, nil)
			}
		}
	}
	own := gitops.Address(a.repository.URL)
	verdict := gitops.WrittenURLs{IsCertain: a.repository.URL != "" && uses[own] != nil}
	addresses := slices.Sorted(maps.Keys(uses))
	scores := map[string]int{}
	best := 0
	for _, address := range addresses {
		scores[address] = a.score(uses[address])
		best = max(best, scores[address])
	}
	for _, address := range addresses {
		if best == 0 && a.repository.URL != "" && path.Base(address) == path.Base(own) {
			scores[address] = 1 // Nothing else speaks for any URL, so the repository's name does.
		}
	}
	best = max(best, 1)
	for _, address := range addresses {
		isNamedAsBest := func(other string) bool {
			return scores[other] == best && path.Base(other) == path.Base(address)
		}
		isOwn := scores[address] > 0 && slices.ContainsFunc(addresses, isNamedAsBest)
		if verdict.IsCertain {
			isOwn = address == own
		}
		if isOwn {
			verdict.Own = append(verdict.Own, address)
			verdict.FollowsDefaultBranch = verdict.FollowsDefaultBranch || uses[address].followsDefaultBranch
		} else if slices.Contains(slices.Collect(maps.Values(uses[address].paths)), true) {
			verdict.Other = append(verdict.Other, address)
		}
	}
	return verdict
}

// score is 0 unless a third of a URL's paths exist here. A folder with Applications counts for much, because names such
// as "manifests" occur in any repository.
func (a *argoFinder) score(use *urlUse) int {
	const appOfAppsScore = 10
	existing := 0
	missing := 0
	score := 0
	for name, mustExist := range use.paths {
		if _, _, err := a.plain.Resolve(name); err != nil {
			if mustExist {
				missing++
			}
			continue
		}
		existing++
		score += 1 + min(strings.Count(name, "/"), 1)
		if slices.ContainsFunc(a.files, func(file *origin.File) bool { return origin.Within(file.Path, name) }) {
			score += appOfAppsScore
		}
	}
	if 2*existing < missing {
		return 0
	}
	return score
}

// collect finds the sources and the git generators in a node. spec is the nearest map above it that has a destination.
func (uses urlUses) collect(node, spec *yamltree.Node) {
	if node.Field("destination") != nil {
		spec = node
	}
	url := node.Text("repoURL")
	if url != "" && node.Text("chart") == "" && !strings.ContainsAny(url, "{$") && !strings.HasPrefix(url, "oci://") {
		uses.add(gitops.Address(url), node, spec)
	}
	for _, child := range slices.Concat(slices.Collect(maps.Values(node.Fields)), node.Items) {
		uses.collect(child, spec)
	}
}

func (uses urlUses) add(address string, node, spec *yamltree.Node) {
	if uses[address] == nil {
		uses[address] = &urlUse{paths: map[string]bool{}}
	}
	use := uses[address]
	revision := strings.TrimPrefix(node.Text("targetRevision")+node.Text("revision"), "refs/heads/")
	use.followsDefaultBranch = use.followsDefaultBranch || gitops.IsDefaultBranch(revision)

	written := []string{node.Text("path")}
	for _, entry := range slices.Concat(node.List("directories"), node.List("files")) {
		written = append(written, entry.Text("path"))
	}
	for _, other := range spec.List("sources") {
		for _, file := range other.List("helm", "valueFiles") {
			name, isFromHere := strings.CutPrefix(file.Text(), "$"+node.Text("ref")+"/")
			switch {
			case !isFromHere:
			case other.IsTrue("helm", "ignoreMissingValueFiles"):
				use.addOptional(name)
			default:
				written = append(written, name)
			}
		}
	}
	for _, name := range written {
		// Of a path with a pattern or a template, only the folders in front of that are known.
		if variable := strings.IndexAny(name, "*?[{$"); variable >= 0 {
			name = path.Dir(name[:variable])
		}
		name = path.Clean(strings.TrimLeft(name, "/"))
		if name != "." {
			use.paths[name] = true
		}
	}
	// Every repository has a root. It is taken to be this one's if what it holds goes to Argo CD itself.
	isRoot := node.Get("path") != nil && path.Clean(node.Text("path")) == "."
	if isRoot && spec.Text("destination", "namespace") == source.DefaultNamespace {
		use.paths["."] = true
	}
}

// addOptional adds a file that may be missing, with its folders, of which some usually exist.
func (use *urlUse) addOptional(name string) {
	for name = path.Clean(strings.TrimLeft(name, "/")); name != "."; name = path.Dir(name) {
		if !use.paths[name] {
			use.paths[name] = false
		}
	}
}
