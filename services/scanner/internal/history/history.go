// Package history finds when each cluster got and lost some versions.
//
// Only a build of the fleet tells what a commit did, and building every commit is too slow. So it
// builds those whose changed lines have a wanted version, and from the first of them on, those that
// change more than versions in a file that the release rests on.
package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/diskcache"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
	"github.com/pawl-dev/pawl/services/internal/repo/past"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// Reader reads one repository's history, and remembers what it has found.
type Reader struct {
	// Fleet must be its own, as it is given old trees.
	Fleet *inventory.Reader
	// Cache keeps the index under Name.
	Cache diskcache.Dir
	Name  string

	mutex     sync.Mutex
	index     *pawlv1.HistoryIndex
	isUnsaved bool
}

// search answers one want.
type search struct {
	*Reader
	git   *past.Reader
	rules *policy.File
	// line is the branch's own history, oldest first.
	line []*pawlv1.IndexedCommit
	// last is what the tree that was built last gives.
	lastTree string
	last     map[inventory.Slot]inventory.Given
}

// Read answers a want about the lineages of an inventory.
func (r *Reader) Read(ctx context.Context, store repo.Store, want *pawlv1.HistoryWant, tip *pawlv1.Inventory) (*pawlv1.History, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	rules, _ := policy.ParseFile(tip.GetPolicyFile())
	s := &search{Reader: r, git: &past.Reader{Store: store}, rules: cmp.Or(rules, &policy.File{})}
	r.load(s.rules)
	isShallow, err := s.walk(ctx, want.GetRevision())
	if err != nil {
		return nil, err
	}
	history := &pawlv1.History{Answered: proto.CloneOf(want), Shallow: isShallow}
	for _, commit := range s.line {
		history.Store = cmp.Or(commit.GetStore(), history.GetStore())
	}
	if len(want.GetLineages()) == 0 {
		return history, nil
	}
	// What is remembered of a checkout may reach further back than it now does.
	if err = s.findMoves(ctx, history.GetAnswered().GetLineages(), tip); errors.Is(err, repo.ErrShallow) {
		history.Shallow, err = true, nil
	}
	return history, err
}

func (s *search) findMoves(ctx context.Context, lineages []*pawlv1.Lineage, tip *pawlv1.Inventory) error {
	if err := s.compareAll(ctx); err != nil {
		return err
	}
	traces := tracesOf(lineages, tip)
	chosen, err := s.choose(traces, tip)
	if err != nil {
		return err
	}
	for _, i := range slices.Sorted(maps.Keys(chosen)) {
		if err := s.build(ctx, i); err != nil {
			return err
		}
	}
	// Only a lineage's own commits count, so that its answer does not hang on what else was ever asked.
	for _, i := range slices.Sorted(maps.Keys(chosen)) {
		for _, move := range s.line[i].GetMoves() {
			if t := traces[move.GetLineage()]; chosen[i][t] {
				t.Moves = append(t.Moves, move)
			}
		}
	}
	return nil
}

// trace is what a lineage is looked for by.
type trace struct {
	*pawlv1.Lineage
	keys  []string
	files map[string]bool
	names []string
	// since is the first commit that may have to do with a wanted version, or -1.
	since int
}

func tracesOf(lineages []*pawlv1.Lineage, tip *pawlv1.Inventory) map[string]*trace {
	traces, pins := map[string]*trace{}, map[string]*pawlv1.Pin{}
	for _, pin := range tip.GetPins() {
		pins[pin.GetId()] = pin
	}
	for _, lineage := range lineages {
		t := &trace{Lineage: lineage, files: map[string]bool{}, since: -1}
		for _, version := range lineage.GetVersions() {
			words := wordsOf(version)
			keys := keysOf(cmp.Or(words[max(len(words)-1, 0):]...))
			if t.keys = append(t.keys, keys[:min(len(keys), 1)]...); keys == nil {
				t.since = 0
			}
		}
		traces[lineage.GetId()] = t
	}
	add := func(t *trace, pin *pawlv1.Pin, names ...string) {
		if t == nil {
			return
		}
		file := pin.GetLocation().GetFile()
		if t.names = slices.Concat(t.names, names, pin.GetObjectNames()); !(repo.Entry{Path: file}).IsText() {
			t.since = 0
		}
		for _, file := range append([]string{file}, pin.GetDependsOn()...) {
			t.files[file] = true
		}
	}
	for _, release := range tip.GetReleases() {
		add(traces[release.GetLineage()], pins[release.GetPinId()], release.GetName(), release.GetChart())
	}
	for _, image := range tip.GetImages() {
		add(traces[image.GetLineage()], pins[image.GetPinId()], image.GetName(), path.Base(cmp.Or(image.GetRepository(), image.GetName())))
	}
	return traces
}

// choose returns the commits to build, each with the lineages that it may concern.
func (s *search) choose(traces map[string]*trace, tip *pawlv1.Inventory) (map[int]map[*trace]bool, error) {
	byKey, byFile, steers := map[string][]*trace{}, map[string][]*trace{}, map[string]bool{}
	for _, t := range traces {
		t.names = lists.Set(t.names)
		for _, key := range lists.Set(t.keys) {
			byKey[key] = append(byKey[key], t)
		}
		for file := range t.files {
			byFile[file] = append(byFile[file], t)
		}
	}
	for _, file := range tip.GetStructure() {
		steers[file] = true
	}
	chosen, all := map[int]map[*trace]bool{}, slices.Collect(maps.Values(traces))
	for i, commit := range s.line {
		concerned := map[*trace]bool{}
		for _, change := range commit.GetChanges() {
			file := string(change.GetPath())
			if err := s.matchWords(change, byKey, concerned); err != nil {
				return nil, err
			}
			resting := byFile[file]
			if steers[file] || (repo.Entry{Path: file}).Steers() {
				resting = all
			}
			for _, t := range resting {
				if change.GetStructural() && t.since >= 0 {
					concerned[t] = true
				}
			}
		}
		for t := range concerned {
			if chosen[i] = concerned; t.since < 0 {
				t.since = i
			}
		}
	}
	return chosen, nil
}

// matchWords adds the lineages whose versions a change has. A file that is not theirs today must name them.
func (s *search) matchWords(change *pawlv1.IndexedChange, byKey map[string][]*trace, concerned map[*trace]bool) error {
	text := sync.OnceValues(func() ([]byte, error) {
		all := slices.Clone(change.GetPath())
		for _, blob := range change.GetBlobs() {
			content, err := s.git.Object(blob)
			if all = append(all, content...); err != nil && !errors.Is(err, repo.ErrTooLarge) {
				return nil, err
			}
		}
		return all, nil
	})
	for _, key := range change.GetKeys() {
		for _, t := range byKey[key] {
			if concerned[t] || t.files[string(change.GetPath())] {
				concerned[t] = true
				continue
			}
			content, err := text()
			if err != nil {
				return err
			}
			if slices.ContainsFunc(t.names, func(name string) bool { return bytes.Contains(content, []byte(name)) }) {
				concerned[t] = true
			}
		}
	}
	return nil
}

// build records all that a commit moved.
func (s *search) build(ctx context.Context, i int) error {
	commit := s.line[i]
	if commit.GetBuilt() {
		return nil
	}
	before, err := s.versionsOf(ctx, s.treeBefore(i))
	if err != nil {
		return err
	}
	after, err := s.versionsOf(ctx, commit.GetTree())
	if err != nil {
		return err
	}
	slots := slices.SortedFunc(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))), func(a, b inventory.Slot) int {
		return cmp.Or(cmp.Compare(a.Lineage, b.Lineage), cmp.Compare(a.Cluster, b.Cluster))
	})
	for _, slot := range slices.Compact(slots) {
		if from, to := before[slot], after[slot]; !proto.Equal(from.Pinned, to.Pinned) {
			commit.Moves = append(commit.Moves, &pawlv1.Move{
				Lineage: slot.Lineage, Cluster: slot.Cluster, From: from.Pinned, To: to.Pinned, Commit: commit.GetHash(), Time: commit.GetTime(), Accepted: from.Accepted,
			})
		}
	}
	commit.Built, s.isUnsaved = true, true
	return nil
}

func (s *search) versionsOf(ctx context.Context, tree string) (map[inventory.Slot]inventory.Given, error) {
	if tree == "" {
		return nil, nil
	}
	if tree != s.lastTree {
		versions, err := s.Fleet.Versions(ctx, s.git.Files(tree), s.rules)
		if err != nil {
			return nil, err
		}
		s.lastTree, s.last = tree, versions
	}
	return s.last, nil
}
