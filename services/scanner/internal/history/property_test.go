package history_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

var seeds = flag.Uint64("seeds", 8, "how many histories to generate")

// TestReaderFindsTheMovesOfBuildingEveryCommit compares the reader with a build of each commit of random histories.
func TestReaderFindsTheMovesOfBuildingEveryCommit(t *testing.T) {
	const commits = 30
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(seed)
			b := newBranch()
			reader := newReader(t)
			all := &everyBuild{moves: map[identity][]string{}}
			for i := range commits {
				commitAtRandom(m, b)
				all.add(t, m, b)
				// The reader's cache must serve later commits, and other questions.
				if i == commits/2 || i == commits-1 {
					all.expectThoseThatMatter(t, b.ask(t, reader, nil, "1.4.11"))
				}
			}
			every := []string{"1.4"}
			for patch := range 12 {
				every = append(every, fmt.Sprint("1.4.", patch))
			}
			if diff := cmp.Diff(all.ofToday(), all.sort(b.ask(t, reader, nil, every...))); diff != "" {
				t.Errorf("the moves differ (-every build +reader):\n%s", diff)
			}
		})
	}
}

// commitAtRandom adds a commit with up to three changes. It may be a merge, whose other side never was the branch.
func commitAtRandom(m *model, b *branch) {
	m.change()
	between := m.files()
	for range m.random.IntN(3) {
		m.change()
	}
	files := m.files()
	switch kind := m.random.IntN(8); {
	case kind == 0 && b.tip != "":
		b.tip = b.store(files, "Merge branch 'topic'", b.tip, b.store(between, "On a topic", b.tip))
	case kind == 1 && b.tip != "":
		b.tip = b.store(files, "Merge branch 'main' of example.org:fleet", b.store(between, "Local", b.tip), b.tip)
	default:
		b.commit(files)
	}
	b.files = files
}

// identity is a deployment as the model knows it, whatever its names are.
type identity struct {
	App     string
	IsImage bool
	Cluster int
}

// everyBuild finds moves by building each commit. It takes from the model which deployment is which.
type everyBuild struct {
	builder inventory.Reader
	last    map[identity]*pawlv1.Deployment
	moves   map[identity][]string
}

func describe(commit string, from, to *pawlv1.Pinned) string {
	return fmt.Sprintf("%.8s from %s to %s", commit, from.GetVersion(), to.GetVersion())
}

func (e *everyBuild) add(t *testing.T, m *model, b *branch) {
	t.Helper()
	built, err := e.builder.Deployments(t.Context(), b.files, &policy.File{})
	if err != nil {
		t.Fatal(err)
	}
	now := map[identity]*pawlv1.Deployment{}
	for _, d := range built.GetDeployments() {
		app := strings.TrimRight(d.GetName(), "x")
		cluster := slices.Index(m.clusters, d.GetCluster())
		now[identity{App: app, IsImage: d.GetImage() != "", Cluster: cluster}] = d
	}
	both := maps.Clone(now)
	maps.Copy(both, e.last)
	for id := range both {
		if from, to := e.last[id].GetPinned(), now[id].GetPinned(); from.GetVersion() != to.GetVersion() {
			e.moves[id] = append(e.moves[id], describe(b.tip, from, to))
		}
	}
	e.last = now
}

// ofToday returns the moves of the deployments that the tip has.
func (e *everyBuild) ofToday() map[identity][]string {
	moves := map[identity][]string{}
	for id := range e.last {
		moves[id] = e.moves[id]
	}
	return moves
}

// sort files the reader's moves under the deployments that have their lineage and cluster today.
func (e *everyBuild) sort(found []*pawlv1.Move) map[identity][]string {
	moves := map[identity][]string{}
	for id, d := range e.last {
		for _, move := range found {
			if move.GetLineage() == d.GetReleaseKey() && move.GetCluster() == d.GetCluster() {
				moves[id] = append(moves[id], describe(move.GetCommit(), move.GetFrom(), move.GetTo()))
			}
		}
	}
	return moves
}

// expectThoseThatMatter checks an answer that may leave out the moves at or below what the clusters have today,
// and the arrivals and removals of versions that were not asked about.
func (e *everyBuild) expectThoseThatMatter(t *testing.T, found []*pawlv1.Move) {
	t.Helper()
	const highest = 11
	got := e.sort(found)
	for id, want := range e.ofToday() {
		today := highestPatch(e.last[id].GetPinned().GetVersion())
		for _, move := range want {
			patch := highestPatch(move)
			isBetweenVersions := strings.Count(move, "1.4") == 2
			if (patch > today && isBetweenVersions || patch == highest) && !slices.Contains(got[id], move) {
				t.Errorf("%v lacks the move %s", id, move)
			}
		}
		for _, move := range got[id] {
			if !slices.Contains(want, move) {
				t.Errorf("%v has the move %s, which no build shows", id, move)
			}
		}
	}
}

// highestPatch returns the highest N of the versions 1.4.N in a text.
func highestPatch(text string) int {
	highest := 0
	for word := range strings.FieldsSeq(text) {
		if patch, isVersion := strings.CutPrefix(word, "1.4."); isVersion {
			n, _ := strconv.Atoi(patch)
			highest = max(highest, n)
		}
	}
	return highest
}
