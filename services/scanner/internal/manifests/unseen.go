package manifests

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// isGenerator reports whether a controller makes objects from an object, and Pawl does not work out all of them.
func isGenerator(o *gitops.Object) bool {
	return (o.ID.Kind == gitops.ResourceSet || o.ID.Kind == gitops.ApplicationSet) && o.IsPartlyExpanded()
}

// addUnseen records a change whose effect Pawl cannot work out. Clusters that have the same change share the record.
func (c *comparison) addUnseen(at *pawlv1.Location, message string) {
	unseen := problem.Warning(at, display(message))
	if len(c.result.Unseen) < maxListed && !problem.IsAmong(unseen, c.result.Unseen) {
		c.result.Unseen = append(c.result.Unseen, unseen)
	}
}

// addUnseenEffects records an object's change if the diff is not the whole effect of that change.
func (c *comparison) addUnseenEffects(before, after []*gitops.Object) {
	o := cmp.Or(after...)
	former := cmp.Or(before...)
	if o == nil || (former != nil && isSameNode(former.Node, o.Node)) {
		return
	}
	isRepointed := former != nil && !isSameRevision(former, o)
	switch {
	case isGenerator(o):
		c.addUnseen(o.At(), "Pawl does not work out the objects that "+nameOf(o)+" makes")
	case isRepointed && (o.ID.Kind == gitops.GitRepository || o.ID.Kind == gitops.Bucket || c.after.isBuiltFrom(o)):
		c.addUnseen(o.At(), nameOf(o)+" now points to other files, which Pawl does not read")
	case former != nil && !slices.Equal(encryptedValues(former), encryptedValues(o)):
		c.addUnseen(o.At(), "Pawl cannot decrypt "+nameOf(o)+", so the effect of its new values is not shown")
	}
}

// isBuiltFrom reports whether an object is the source of a Kustomization that Pawl builds.
func (s *Set) isBuiltFrom(source *gitops.Object) bool {
	return slices.ContainsFunc(s.units, func(u *gitops.Unit) bool {
		return u.Built != nil && u.Kustomization != nil && sourceSpec(u) == source.Spec()
	})
}

func isSameRevision(a, b *gitops.Object) bool {
	return !slices.ContainsFunc([]string{"url", "ref", "bucketName", "endpoint", "prefix"}, func(key string) bool {
		return !isSameNode(a.Spec(key), b.Spec(key))
	})
}

// encryptedValues leaves out SOPS's own fields, which change whenever the file does.
func encryptedValues(o *gitops.Object) (values []string) {
	for at, leaf := range o.Leaves() {
		if gitops.IsEncrypted(leaf.Value) && at.Keys()[0] != "sops" {
			values = append(values, leaf.Value)
		}
	}
	return values
}

// addUnfollowedUnits records each Kustomization or Application that Pawl does not build, if it is new or it or its
// source has changed.
func (c *comparison) addUnfollowedUnits() {
	for _, u := range c.after.units {
		if u.Built != nil || u.Owner() == nil {
			continue
		}
		isUnchanged := slices.ContainsFunc(c.before.counterparts(u), func(former *gitops.Unit) bool {
			return former.Built == nil && former.Owner() != nil &&
				isSameNode(former.Owner().Spec(), u.Owner().Spec()) && isSameNode(sourceSpec(former), sourceSpec(u))
		})
		if !isUnchanged {
			c.addUnseen(u.Owner().At(), "Pawl does not build "+u.String()+", so its objects are not compared")
		}
	}
}

// sourceSpec returns the spec of the source of a unit's Kustomization, or nil if git has no such object.
func sourceSpec(u *gitops.Unit) *yamltree.Node {
	if u.Kustomization == nil {
		return nil
	}
	source := cmp.Or(u.Parent, u).Cluster.Find(u.Kustomization.ReferencedID(u.Kustomization.Spec("sourceRef")))
	if source == nil {
		return nil
	}
	return source.Spec()
}

// addChangedFiles records the changed files whose effect the objects may not show.
func (c *comparison) addChangedFiles() {
	doubts := c.before.doubtsByFile()
	maps.Copy(doubts, c.after.doubtsByFile())
	unfollowed := c.after.firstUnfollowed()
	for _, name := range c.changedFiles() {
		at := problem.At(name, 1)
		switch cause := doubts[name]; {
		case cause != nil:
			c.addUnseen(at, "it has changed, and its build is incomplete: "+problem.String(cause))
		case c.before.isRead[name], c.after.isRead[name]:
		case !c.before.mayBeDeployed(name) && !c.after.mayBeDeployed(name):
		case unfollowed != "":
			c.addUnseen(at, fmt.Sprintf("it has changed, and no build reads it, but %s may", unfollowed))
		case len(c.result.UnusedFiles) < maxListed:
			c.result.UnusedFiles = append(c.result.UnusedFiles, display(name))
		}
	}
}

// changedFiles returns the sorted paths of the files that differ, of those that could matter to a build.
func (c *comparison) changedFiles() []string {
	entries := map[string][2]git.Entry{}
	for side, set := range []*Set{c.before, c.after} {
		for _, entry := range set.snapshot().Entries {
			pair := entries[entry.Path]
			pair[side] = entry
			entries[entry.Path] = pair
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool {
		before := entries[name][0]
		after := entries[name][1]
		entry := cmp.Or(after, before)
		couldMatter := entry.IsText() || entry.Kind == git.Submodule || c.before.isRead[name] || c.after.isRead[name]
		return !couldMatter || c.isSameFile(before, after)
	})
}

// isSameFile ignores line ends, because a checkout may have other line ends than its commits.
func (c *comparison) isSameFile(before, after git.Entry) bool {
	switch {
	case before.Path != after.Path:
		return false
	case before.Blob != "" && before.Blob == after.Blob:
		return true
	case before.Kind == git.Submodule && before.Blob != "" && after.Blob != "":
		return false
	}
	withoutCR := func(file *origin.File) []byte { return bytes.ReplaceAll(file.Content, []byte("\r"), nil) }
	earlier := c.before.snapshot().File(before)
	later := c.after.snapshot().File(after)
	if earlier.Err != nil && later.Err != nil {
		return before.Blob == "" || after.Blob == ""
	}
	return bytes.Equal(withoutCR(earlier), withoutCR(later))
}

// doubtsByFile returns, by path, why a build may not show all that a change of the file does. A patch, for one, may be
// meant for a remote base that Pawl does not fetch.
func (s *Set) doubtsByFile() map[string]*pawlv1.Problem {
	doubts := map[string]*pawlv1.Problem{}
	for _, u := range s.units {
		if u.Built == nil {
			continue
		}
		for _, loss := range u.Built.Lost {
			doubts[loss.File.Path] = loss.Cause
		}
		for _, found := range u.Built.Problems {
			name := found.GetLocation().GetFile()
			if slices.ContainsFunc(u.Built.ConfigFiles, func(file *origin.File) bool { return file.Path == name }) {
				for _, file := range u.Built.ConfigFiles {
					doubts[file.Path] = found
				}
			}
		}
	}
	return doubts
}

// firstUnfollowed names something that deploys files which Pawl does not build, or returns "".
func (s *Set) firstUnfollowed() string {
	for _, u := range s.units {
		if u.Built == nil {
			return u.String()
		}
		if i := slices.IndexFunc(u.Objects(), isGenerator); i >= 0 {
			return nameOf(u.Objects()[i])
		}
	}
	return ""
}

// mayBeDeployed reports whether a file is a manifest or a submodule, or lies in the folder of a kustomization or chart.
func (s *Set) mayBeDeployed(name string) bool {
	snapshot := s.snapshot()
	file := snapshot.Lookup(name)
	if file == nil {
		return false
	}
	isManifest := bytes.Contains(file.Content, []byte("apiVersion:")) && bytes.Contains(file.Content, []byte("kind:"))
	if file.Err != nil || (isManifest && git.Entry{Path: name}.IsYAML()) {
		return true
	}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		exists := func(base string) bool { return snapshot.Lookup(path.Join(folder, base)) != nil }
		if exists("Chart.yaml") || slices.ContainsFunc(git.KustomizationNames, exists) {
			return true
		}
	}
	return false
}
