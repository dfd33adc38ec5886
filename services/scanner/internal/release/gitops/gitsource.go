package gitops

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// WrittenURLs is what the paths in a repository's files show about the git URLs that are written beside them.
type WrittenURLs struct {
	// Own has the addresses that are taken to be this repository, and Other has those that are not.
	Own, Other []string
	// IsCertain is true if one of the URLs is the one that the repository is read from.
	IsCertain bool
	// FollowsDefaultBranch is true if some source of this repository follows HEAD, main or master.
	FollowsDefaultBranch bool
}

// Address returns the same text for every spelling of a repository's URL.
func Address(url string) string { return canonicalAddress(url) }

// WhyUnread says why the artifact has no View. In a message it comes after the source's name.
func (a Artifact) WhyUnread() string { return a.whyUnread }

// IsUnreadable reports whether the source names a repository of the fleet that cannot be read.
func (a Artifact) IsUnreadable() bool { return a.from.unreadableAt != nil }

// GitSource returns the files of a repository that the object names by its URL, as an Application does. revision may
// be nil. needed is a file or a folder that the caller wants from the repository. If the URL does not settle whether
// it names this repository, the existence of that path does. Reads from the view count for the object's cluster.
func (o *Object) GitSource(url, revision *yamltree.Node, needed string) Artifact {
	artifact := o.Unit.Cluster.builder.gitSource(o, url, revision, path.Clean(strings.TrimLeft(needed, "/")))
	artifact.View = artifact.View.For(o.Unit.Cluster.Name)
	return artifact
}

func (b *fleetBuilder) gitSource(o *Object, url, revision *yamltree.Node, needed string) Artifact {
	if IsUnknown(url) || IsUnknown(revision) {
		return Artifact{whyUnread: "has a URL or a revision that comes from a Secret or an unknown variable"}
	}
	ref := strings.TrimPrefix(o.AsWritten(revision), "refs/heads/")
	if folder := b.declaredFolderAt(url.Text()); folder != "" {
		return b.ownRevision(b.plainView(folder), ref)
	}
	isAt := func(i Identity) bool { return i.IsAt(url.Text()) }
	if member := b.Members.find(ref, isAt); member != nil && !b.isOwnURL(url.Text()) {
		return b.memberSource(o, url, member, ref)
	}
	view := b.plainView(".")
	if !b.isOwnURL(url.Text()) && !b.mayBeOwnURL(o, url.Text(), needed) {
		return Artifact{whyUnread: "is another repository; to follow it, list it or add it with --with; " +
			"if it is this repository, say so under sources in pawl.yaml"}
	}
	artifact := b.ownRevision(view, ref)
	isHosted := len(Identity{URLs: []string{b.URL}}.hostedAddresses()) > 0
	if isHosted && !b.isOwnURL(url.Text()) && artifact.caveat == "" {
		artifact.caveat = "is assumed to be this repository, as its paths exist here; " +
			"confirm that under sources in pawl.yaml"
	}
	return artifact
}

func (b *fleetBuilder) isOwnURL(url string) bool {
	return b.URL != "" && Address(url) == Address(b.URL)
}

// mayBeOwnURL reports whether a URL seems to name this repository, as it does for a fork or a directory.
func (b *fleetBuilder) mayBeOwnURL(o *Object, url, needed string) bool {
	address := Address(url)
	switch {
	case slices.Contains(b.WrittenURLs.Own, address) || b.followedAddresses[address]:
		return true
	case slices.Contains(b.WrittenURLs.Other, address) || b.WrittenURLs.IsCertain:
		return false
	}
	// A template has made the URL, so the search of the files has not seen it.
	for u := o.Unit; u.Source != nil; u = u.Parent {
		if u.from.member == nil && Address(u.Source.URL.Text()) == address {
			return true
		}
	}
	hasSameName := func(own string) bool { return path.Base(own) == path.Base(address) }
	if own := b.WrittenURLs.Own; len(own) > 0 && !slices.ContainsFunc(own, hasSameName) && path.Dir(needed) == "." {
		return false // A name such as "manifests" occurs in any repository.
	}
	_, _, err := b.plainView(".").For(o.Unit.Cluster.Name).Resolve(needed)
	return err == nil && needed != "."
}

// followedAddresses returns the addresses of the followed sources that are taken to be this repository. A value file
// that may be missing cannot show that by itself.
func (f *Fleet) followedAddresses() map[string]bool {
	addresses := map[string]bool{}
	for _, u := range f.Units {
		if u.Source != nil && u.View != nil && u.from.member == nil {
			addresses[Address(u.Source.URL.Text())] = true
		}
	}
	return addresses
}

// declaredFolderAt returns the folder of this repository that pawl.yaml says a URL stands for, or "".
func (b *fleetBuilder) declaredFolderAt(url string) string {
	for _, declared := range b.Policy.Sources {
		if declared.RepoURL != "" && declared.Repository == "" && Address(declared.RepoURL) == Address(url) {
			return declared.Path
		}
	}
	return ""
}

// PlainView returns every file in a folder of one repository. Unlike SourceView, it heeds no .sourceignore.
func PlainView(snapshot *origin.Snapshot, dir string) *origin.View {
	return snapshot.FolderView(dir, onlyRepositoryOf(dir))
}

func (b *fleetBuilder) plainView(dir string) *origin.View {
	return b.plainViews.Get(dir, func() *origin.View { return PlainView(b.Snapshot, dir) })
}

// fixedRevision matches a commit, a version or a range of versions. Any other name is taken to be a branch.
var fixedRevision = regexp.MustCompile(`^[0-9a-f]{7,64}$|^refs/|^v?\d+(\.[\dxX*]+)*([-+].*)?$|\d+\.\d+\.\d+|[*<>=^~]`)

const fixedCaveat = "is fixed to a tag or a commit, so updates reach the cluster only when that revision is changed"

func isHead(ref string) bool { return ref == "" || ref == "HEAD" }

// IsDefaultBranch reports whether a revision is HEAD, or has a name that default branches usually have.
func IsDefaultBranch(ref string) bool { return isHead(ref) || ref == "main" || ref == "master" }

// ownRevision returns the artifact of a source that follows a revision of this repository.
func (b *fleetBuilder) ownRevision(view *origin.View, ref string) Artifact {
	artifact := Artifact{View: view}
	switch {
	case isHead(ref) && !IsDefaultBranch(b.Branch) && slices.ContainsFunc(b.Siblings, IsDefaultBranch):
		artifact.Revision = "the default branch"
		artifact.IsSiblingBranch = true
	case isHead(ref) || ref == b.Branch:
	case b.isSiblingBranch(ref):
		artifact.Revision = "branch " + ref
		artifact.IsSiblingBranch = true
	case fixedRevision.MatchString(ref):
		artifact.Revision = "a tag or a commit"
		artifact.isFixed = true
		artifact.caveat = fixedCaveat
	case b.Branch == "" && IsDefaultBranch(ref):
	case b.Branch == "" && !b.WrittenURLs.FollowsDefaultBranch:
		artifact.assumedBranch = ref
	default:
		artifact.Revision = "branch " + ref
		artifact.caveat = fmt.Sprintf("follows %s, so updates on %s reach the cluster only when they are merged",
			artifact.Revision, cmp.Or(b.Branch, "the default branch"))
	}
	return artifact
}

// memberSource returns the files of a source that names another repository of the fleet by its URL.
func (b *fleetBuilder) memberSource(o *Object, url *yamltree.Node, member *Member, ref string) Artifact {
	if why := b.whyURLIsRefused(o, url, member); why != "" {
		at := o.At(url)
		return Artifact{whyUnread: why, from: memberSource{refusedFile: at.GetFile(), refusedLine: int(at.GetLine())}}
	}
	b.Members.markNamed(member, o.Unit.Cluster.Name)
	if member.Error != "" {
		why := fmt.Sprintf("names the repository %s, which cannot be read: %s", member.Name, member.Error)
		return Artifact{whyUnread: why, from: memberSource{unreadableAt: o}}
	}
	if !member.IsMounted {
		return Artifact{whyUnread: "names the repository " + member.Name + ", which is not yet part of the fleet"}
	}
	artifact := Artifact{View: b.plainView(repopath.Folder(member.Name)), from: memberSource{member: member}}
	switch {
	case isHead(ref) || ref == member.Branch:
	case fixedRevision.MatchString(ref):
		artifact.Revision = "a tag or a commit of " + member.Name
		artifact.caveat = fixedCaveat
	case member.Branch == "":
		artifact.from.assumedBranch = ref
	default:
		artifact.Revision = "branch " + ref + " of " + member.Name
		artifact.caveat = fmt.Sprintf("follows %s, so updates on %s reach the cluster only when they are merged",
			artifact.Revision, member.Branch)
	}
	return artifact
}

// whyURLIsRefused says why an object may not name a repository, or returns "". The reasons are those of whyRefused.
func (b *fleetBuilder) whyURLIsRefused(o *Object, url *yamltree.Node, target *Member) string {
	allows := func(declared policy.Source) bool {
		return declared.Repository == target.Name && declared.RepoURL != "" && target.IsAt(declared.RepoURL)
	}
	if slices.ContainsFunc(b.Policy.Sources, allows) {
		return ""
	}
	for _, file := range o.decidingFiles(url) {
		definer := b.Members.byName(repopath.Member(file))
		if definer != nil && definer.ID != target.ID && !definer.SharesURL(target.Identity) {
			return fmt.Sprintf("is defined by the member %s and names the repository %s; to allow that, add this line "+
				"under sources in the root's pawl.yaml: - {repoURL: %s, repository: %s}",
				definer.Name, target.Name, Address(url.Text()), target.Name)
		}
	}
	return ""
}

// decidingFiles returns the files of a field, of the object that has the field, and of everything that leads to it.
func (o *Object) decidingFiles(field *yamltree.Node) []string {
	files := o.Unit.View.SourceFiles(field)
	objects := append([]*Object{o}, o.MadeFrom()...)
	for u := o.Unit; u.Parent != nil; u = u.Parent {
		objects = append(objects, u.Owner())
		objects = append(objects, u.Owner().MadeFrom()...)
	}
	for _, decider := range objects {
		files = append(files, decider.At().GetFile())
	}
	return files
}
