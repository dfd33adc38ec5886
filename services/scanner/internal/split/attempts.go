package split

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// attempt is an edit that may give a member a new pin.
type attempt struct {
	// file is the existing file that the edit changes.
	file   string
	method pawlv1.SplitMethod
	size   size
	// movesAll is true if the members of the other groups get a new pin too.
	movesAll bool
	edits    func(*draft.Draft) ([]*pawlv1.Edit, error)
}

// size orders the attempts that serve equally many clusters.
type size int

const (
	// addsToExisting adds to a patch, a map or a list that is there for the same purpose.
	addsToExisting size = iota
	// addsBesideOthers adds a patch where there are other patches.
	addsBesideOthers
	addsFirstOfItsKind
)

func (a attempt) write(d *draft.Draft) error {
	edits, err := a.edits(d)
	if err == nil {
		d.Apply(edits)
	}
	return err
}

// search lists the attempts for one member.
type search struct {
	*state
	member *member
	group  *group
	// own has the clusters of the member's group, and others has the remaining clusters of the shared pin.
	own, others []string
}

func newSearch(s *state, shared *sharedPin, m *member) search {
	var own, others []*member
	for id, g := range shared.groupOf {
		if g == shared.groupOf[m.id] {
			own = append(own, s.members[id])
		} else {
			others = append(others, s.members[id])
		}
	}
	found := search{state: s, member: m, group: shared.groupOf[m.id], own: clustersOf(own)}
	found.others = slices.DeleteFunc(clustersOf(others), func(name string) bool {
		// A hub builds the overlays of all its clusters, whichever group the hub itself is in.
		return slices.Contains(found.own, name) || name == m.object().Unit.Cluster.Name
	})
	return found
}

func (s search) isInGroup(m *member) bool { return slices.Contains(s.group.memberIDs, m.id) }

// attempts returns the attempts from best to worst. A version that comes from a variable stays in a variable if it can.
func (s search) attempts() []attempt {
	return slices.Concat(
		s.variableAttempts(),
		s.ranked(s.imagesAttempts()),
		s.valuesAttempts(),
		s.versionPatchAttempts(),
		s.makerPatchAttempts(),
	)
}

// ranked drops the attempts whose file cannot hold the group's own pin. It puts first the attempts that serve the most
// clusters of the group, and among those the smallest.
func (s search) ranked(attempts []attempt) []attempt {
	attempts = slices.DeleteFunc(attempts, func(a attempt) bool {
		return !s.mayEdit(a.file) || s.countReaders(a.file, s.others) > 0
	})
	slices.SortStableFunc(attempts, func(a, b attempt) int {
		return cmp.Or(s.countReaders(b.file, s.own)-s.countReaders(a.file, s.own), cmp.Compare(a.size, b.size))
	})
	return attempts
}

// mayEdit reports whether a file is in the repository being edited, and SOPS would still accept it after an edit.
func (s *state) mayEdit(name string) bool {
	file := s.snapshot().Lookup(name)
	if file == nil || repopath.Member(name) != s.editable {
		return false
	}
	for _, at := range []*pawlv1.Location{problem.At(name, 1), file.At(len(file.Content))} {
		if pin.IsUnderSOPS(s.snapshot(), at) {
			return false
		}
	}
	return true
}

// checkFiles returns an error if a draft edits a file that Pawl may not edit, as a generator's input may be.
func (s *state) checkFiles(d *draft.Draft) error {
	for _, name := range d.Names() {
		switch {
		case repopath.Member(name) != s.editable:
			return errors.New("a file of another repository would have to change")
		case s.snapshot().Lookup(name) != nil && !s.mayEdit(name):
			return fmt.Errorf("SOPS would no longer accept %s", name)
		}
	}
	return nil
}

// countReaders returns how many of the clusters are built from a file.
func (s search) countReaders(name string, clusters []string) int {
	file := s.snapshot().Lookup(name)
	readers := map[string]bool{}
	for _, u := range s.fleet.Units {
		if slices.Contains(clusters, u.Cluster.Name) && u.Reads(file) {
			readers[u.Cluster.Name] = true
		}
	}
	return len(readers)
}

// field is a scalar of an object, with the value that an edit is to write there.
type field struct {
	path  yamltree.Path
	value *yamltree.Node
}

func keyPath(keys ...string) yamltree.Path {
	var path yamltree.Path
	for _, key := range keys {
		path = path.Below(key)
	}
	return path
}

// versionNodes returns the fields that have a member's version and its digest, as they are built.
func (m *member) versionNodes() []*yamltree.Node {
	version := m.versionNode()
	var digest *yamltree.Node
	if m.image == nil {
		digest = m.release.Digest
	} else if m.image.Message.GetDigest() != "" {
		digest = m.image.Digest.Node
	}
	if digest == nil || digest == version {
		return []*yamltree.Node{version}
	}
	return []*yamltree.Node{version, digest}
}

func (m *member) versionNode() *yamltree.Node {
	if m.image != nil {
		return m.image.Tag.Node
	}
	return m.release.Version
}

// fluxPlace returns the Flux Kustomization of a unit as a place, if Pawl may edit it.
func fluxPlace(u *gitops.Unit) (place overlay.Place, exists bool) {
	places := overlay.Places(u)
	if i := slices.IndexFunc(places, overlay.Place.IsFlux); i >= 0 {
		return places[i], true
	}
	return overlay.Place{}, false
}
