package gitops

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// Member is another repository that a fleet's sources may name.
type Member struct {
	ID, Name string
	Identity
	// ListedBranch is the branch in the configuration. It is "" for the default branch and for a directory.
	ListedBranch string

	// IsMounted is true if the snapshot has the repository's files, in the folder that package repopath gives it.
	IsMounted bool
	// Revision and Branch are what was read. Branch is "" for a directory, which may be on the branch CheckedOut.
	Revision, Branch, CheckedOut string
	// Error says why the repository could not be mounted.
	Error string
	// WhyUnwritable says why no file of the repository may be edited for this fleet. It is usually "".
	WhyUnwritable string
}

// Members is the repositories that a fleet's sources may name. It records which of them the builds have met.
// A nil *Members has no repositories.
type Members struct {
	list []Member

	mutex sync.Mutex
	named map[string]bool
	// namedBy has, for each cluster, the ids that its sources name.
	namedBy map[string][]string
}

// NewMembers returns the members in a list. If a source could name several of them, the first wins.
func NewMembers(list []Member) *Members {
	return &Members{list: list, named: map[string]bool{}, namedBy: map[string][]string{}}
}

// All returns the repositories. The caller must not modify the result.
func (m *Members) All() []Member {
	if m == nil {
		return nil
	}
	return m.list
}

// Named returns the sorted ids of the repositories that some build has needed, whether or not they are mounted.
func (m *Members) Named() []string {
	if m == nil {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Sorted(maps.Keys(m.named))
}

// NamedBy returns the ids of the repositories that one cluster's builds have needed.
func (m *Members) NamedBy(cluster string) []string {
	if m == nil {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Clone(m.namedBy[cluster])
}

// KeepNamed adds to Named some repositories that the fleet may need, although no build of this tree has met them.
func (m *Members) KeepNamed(ids []string) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, id := range ids {
		m.named[id] = true
	}
}

func (m *Members) markNamed(member *Member, cluster string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.named[member.ID] = true
	if !slices.Contains(m.namedBy[cluster], member.ID) {
		m.namedBy[cluster] = append(m.namedBy[cluster], member.ID)
	}
}

// writtenURL captures a URL in the text of a manifest, which need not be valid YAML.
var writtenURL = regexp.MustCompile(`\b(?:url|repoURL)["']?:\s*["']?([^\s"',}]+)`)

// markMentionedMembers counts every repository whose URL the root mentions as named, if some part of the fleet
// cannot be built. That part may hold the source of a member, which must not be taken for a fleet of its own.
func (f *Fleet) markMentionedMembers() {
	members := f.builder.Members
	hasLoss := func(u *Unit) bool { return u.FirstLoss() != nil }
	if len(members.All()) == 0 || !slices.ContainsFunc(f.Units, hasLoss) {
		return
	}
	f.wasSearched = true
	for file := range f.builder.Snapshot.SearchFiles(git.Entry.IsYAML) {
		hasSource := bytes.Contains(file.Content, []byte("GitRepository")) ||
			bytes.Contains(file.Content, []byte("repoURL"))
		if !hasSource || path.Base(file.Path) == "gotk-sync.yaml" {
			continue
		}
		for _, match := range writtenURL.FindAllSubmatch(file.Content, -1) {
			member := members.find("", func(i Identity) bool { return i.IsAt(string(match[1])) })
			if member != nil && f.builder.mayMention(file.Path, member) {
				members.KeepNamed([]string{member.ID})
			}
		}
	}
}

// WhyUnwritable says why the repository that holds a file may not be edited for this fleet, or returns "".
func (m *Members) WhyUnwritable(file string) string {
	if member := m.byName(repopath.Member(file)); member != nil {
		return member.WhyUnwritable
	}
	return ""
}

func (m *Members) byName(name string) *Member {
	i := slices.IndexFunc(m.All(), func(member Member) bool { return member.Name == name })
	if i < 0 {
		return nil
	}
	return &m.list[i]
}

// find returns the repository that a source names, or nil. If several branches of it are listed, it prefers the branch
// that the source follows, and then the default branch.
func (m *Members) find(branch string, isNamed func(Identity) bool) *Member {
	var best *Member
	bestRank := 0
	for i, member := range m.All() {
		rank := 1
		switch {
		case !isNamed(member.Identity):
			continue
		case branch != "" && member.ListedBranch == branch:
			rank = 3
		case member.ListedBranch == "":
			rank = 2
		}
		if rank > bestRank {
			best = &m.list[i]
			bestRank = rank
		}
	}
	return best
}

// memberSource is how an artifact comes from a member. Its zero value stands for the fleet's root.
type memberSource struct {
	member *Member
	// assumedBranch is the branch that the source follows, if the member is a directory.
	assumedBranch string
	// unreadableAt is set if the member cannot be read. It is the source object that names the member.
	unreadableAt *Object
	// refusedFile and refusedLine are where the URL is written, if the source may not name its repository.
	refusedFile string
	refusedLine int
}

// namedMember returns the repository other than the root that a source names, or nil. source may be nil.
func (b *fleetBuilder) namedMember(cluster *Cluster, source *Object) *Member {
	if len(b.Members.All()) == 0 || source == nil || IsUnknown(source.Spec("url")) {
		return nil
	}
	url := source.Spec().Text("url")
	// The source that flux bootstrap made is the root, even if the root is a copy of a listed repository.
	bootstrap := cluster.Find(ID{source.ID.Kind, bootstrapName, bootstrapName})
	if bootstrap != nil && SameRepository(url, bootstrap.Spec().Text("url")) {
		return nil
	}
	var member *Member
	switch source.ID.Kind {
	case GitRepository:
		member = b.Members.find(followedBranch(source), func(i Identity) bool { return i.IsAt(url) })
	case OCIRepository:
		member = b.Members.find(source.Spec().Text("ref", "tag"), func(i Identity) bool {
			_, isBuiltFromIt := i.artifactFolder(url)
			return isBuiltFromIt
		})
	}
	return member
}

// memberArtifact returns the files of a source that names another repository of the fleet. source may be nil.
func (b *fleetBuilder) memberArtifact(cluster *Cluster, source *Object, dir string) (_ Artifact, isMember bool) {
	member := b.namedMember(cluster, source)
	if member == nil {
		return Artifact{}, false
	}
	if why := b.whyRefused(source, member); why != "" {
		at := source.At(source.Spec("url"))
		from := memberSource{refusedFile: at.GetFile(), refusedLine: int(at.GetLine())}
		return Artifact{whyUnread: why, from: from}, true
	}
	b.Members.markNamed(member, cluster.Name)
	switch {
	case member.Error != "":
		why := fmt.Sprintf("names the repository %s, which cannot be read: %s", member.Name, member.Error)
		return Artifact{whyUnread: why, from: memberSource{unreadableAt: source}}, true
	case !member.IsMounted:
		return Artifact{whyUnread: "names the repository " + member.Name + ", which is not yet part of the fleet"}, true
	case source.ID.Kind == GitRepository:
		return b.memberGitArtifact(member, source), true
	default:
		return b.memberOCIArtifact(member, source, dir), true
	}
}

func (b *fleetBuilder) memberGitArtifact(member *Member, source *Object) Artifact {
	view := b.sourceView(repopath.Folder(member.Name), source.Spec().Text("ignore"))
	artifact := Artifact{View: view, from: memberSource{member: member}}
	switch branch := followedBranch(source); {
	case branch == "":
		artifact.Revision = "a tag or a commit of " + member.Name
		artifact.caveat = "is fixed to a tag or a commit, so updates reach the cluster only when that ref is changed"
	case member.Branch == "":
		artifact.from.assumedBranch = branch
	case member.Branch != branch:
		artifact.Revision = "branch " + branch + " of " + member.Name
		artifact.caveat = fmt.Sprintf("follows %s, so updates on %s reach the cluster only when they are merged",
			artifact.Revision, member.Branch)
	}
	return artifact
}

// memberOCIArtifact returns the folder of a member from which an OCIRepository's artifact is taken to be built.
func (b *fleetBuilder) memberOCIArtifact(member *Member, source *Object, dir string) Artifact {
	name, _ := member.artifactFolder(source.Spec().Text("url"))
	folders := artifactFolders(b.sourceView(repopath.Folder(member.Name), ""), name, dir)
	if len(folders) != 1 {
		return Artifact{whyUnread: fmt.Sprintf("seems to be built from the repository %s, "+
			"but no single folder there has the artifact's name and the path %s", member.Name, dir)}
	}
	artifact := Artifact{
		View: b.sourceView(repopath.Join(member.Name, folders[0]), source.Spec().Text("ignore")),
		from: memberSource{member: member},
	}
	ref := source.Spec("ref")
	tag := ref.Text("tag")
	followsBranch := slices.Contains([]string{"", "latest", member.Branch, member.CheckedOut}, tag)
	if !followsBranch || ref.Text("digest")+ref.Text("semver") != "" {
		artifact.Revision = "a released artifact of " + member.Name
		artifact.caveat = "follows " + artifact.Revision + ", so updates reach the cluster only when they are released"
	}
	return artifact
}

// artifactFolders returns the folders of a repository that have an artifact's name and contain the path dir. If there
// is none, the artifact may be the whole repository.
func artifactFolders(repository *origin.View, name, dir string) []string {
	var found []string
	var search func(folder string)
	search = func(folder string) {
		for _, child := range repository.Children(folder) {
			if !repository.IsDir(child) {
				continue
			}
			if strings.HasSuffix("/"+strings.ToLower(child), "/"+name) && repository.IsDir(path.Join(child, dir)) {
				found = append(found, child)
			} else {
				search(child)
			}
		}
	}
	if name != "" {
		search(".")
	}
	isWholeRepository := name == "" || dir != "."
	if len(found) == 0 && isWholeRepository && repository.IsDir(dir) {
		return []string{"."}
	}
	return found
}

// merge returns the source of an artifact that is copied from two others.
func (s memberSource) merge(other memberSource) memberSource {
	if s.assumedBranch == "" && other.member != nil {
		return other
	}
	return s
}

// unreadableLocation returns where a source names a member that cannot be read, or nil.
func (s memberSource) unreadableLocation() *pawlv1.Location {
	if s.unreadableAt == nil {
		return nil
	}
	return s.unreadableAt.At(s.unreadableAt.Spec("url"))
}

// membersOnSeveralBranches returns the members that are directories, and whose sources follow different branches.
func (f *Fleet) membersOnSeveralBranches() map[*Member]bool {
	firstBranch := map[*Member]string{}
	several := map[*Member]bool{}
	for _, u := range f.Units {
		member := u.from.member
		branch := u.from.assumedBranch
		switch {
		case branch == "" || !f.Includes(u):
		case firstBranch[member] == "":
			firstBranch[member] = branch
		case firstBranch[member] != branch:
			several[member] = true
		}
	}
	return several
}

// otherMemberBranch names the branch that a unit follows in a directory, if the directory may stand for another branch.
func (f *Fleet) otherMemberBranch(u *Unit) string {
	member := u.from.member
	branch := u.from.assumedBranch
	if branch == "" || !f.onSeveralBranches[member] || branch == member.CheckedOut {
		return ""
	}
	return "branch " + branch + " of " + member.Name
}
