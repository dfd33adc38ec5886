package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// stagingChanges describes the moves in the staging cluster, apart from those that add a release.
func stagingChanges(moves []*pawlv1.Move) []string {
	var changes []string
	for _, move := range moves {
		if strings.HasPrefix(move.GetCluster(), "staging") && move.GetFrom() != nil {
			changes = append(changes, move.GetFrom().GetVersion()+" to "+move.GetTo().GetVersion())
		}
	}
	return changes
}

func expectEqual(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// countBuilds returns how many trees a reader has built.
func countBuilds(t *testing.T, reader *history.Reader) int {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(string(reader.Cache), "builds", "[0-9a-f]*"))
	if err != nil {
		t.Fatal(err)
	}
	return len(names)
}

// newShopModel returns a model that has only the app "shop", and that app.
func newShopModel() (*model, *app) {
	m := newModel(0)
	m.apps = m.apps[:1]
	return m, m.apps[0]
}

func TestEditsOfVersionsAreNotBuilt(t *testing.T) {
	m, shop := newShopModel()
	b := newBranch()
	reader := newReader(t)
	b.commit(m.files())
	for patch := 2; patch <= 9; patch++ {
		shop.version = fmt.Sprint("1.4.", patch)
		b.commit(m.files())
	}
	shop.version = "1.4.7"
	b.commit(m.files())
	got := stagingChanges(b.readMoves(t, reader, nil, "1.4.10"))
	expectEqual(t, got, "1.4.7 to 1.4.8", "1.4.8 to 1.4.9", "1.4.9 to 1.4.7")
	if count := countBuilds(t, reader); count != 1 {
		t.Errorf("it built %d trees, want only the first", count)
	}
}

func TestHistoryBelowTodaysVersionIsNotBuilt(t *testing.T) {
	m, shop := newShopModel()
	b := newBranch()
	reader := newReader(t)
	for patch := 3; patch <= 9; patch++ {
		shop.version = fmt.Sprint("1.4.", patch)
		shop.tag = fmt.Sprint("1.4.", patch)
		shop.name += "x"
		b.commit(m.files())
	}
	expectEqual(t, stagingChanges(b.readMoves(t, reader, nil, "1.4.10")))
	if count := countBuilds(t, reader); count != 0 {
		t.Errorf("it built %d trees", count)
	}
}

func TestVersionThatAReplacementCopiesIsFollowed(t *testing.T) {
	m, _ := newShopModel()
	b := newBranch()
	for _, version := range []string{"1.4.2", "1.4.9", "1.4.2"} {
		files := m.files()
		files["overlays/staging/catalog.yaml"] = []byte(
			"apiVersion: example.org/v1\nkind: Catalog\nmetadata: {name: all}\nspec: {shop: " + version + "}\n")
		files["overlays/staging/kustomization.yaml"] = []byte(`resources: [catalog.yaml, ../../apps/shop.yaml]
replacements:
- source: {kind: Catalog, fieldPath: spec.shop}
  targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.chart.spec.version]}]
`)
		b.commit(files)
	}
	expectEqual(t, stagingChanges(b.readMoves(t, newReader(t), nil, "1.4.9")), "1.4.2 to 1.4.9", "1.4.9 to 1.4.2")
}

func TestDamagedIndexIsReadAgain(t *testing.T) {
	m, shop := newShopModel()
	b := newBranch()
	reader := newReader(t)
	for _, version := range []string{"1.4.2", "1.4.9", "1.4.2"} {
		shop.version = version
		b.commit(m.files())
	}
	b.readMoves(t, reader, nil, "1.4.9")
	if err := reader.Save(); err != nil {
		t.Fatal(err)
	}
	damaged := strings.ReplaceAll(string(reader.Cache.Get(reader.Name)), "1.4.9", "1.4.1")
	if err := os.WriteFile(filepath.Join(string(reader.Cache), reader.Name), []byte(damaged), 0o600); err != nil {
		t.Fatal(err)
	}
	next := &history.Reader{Fleet: &inventory.Reader{}, Cache: reader.Cache, Name: reader.Name}
	expectEqual(t, stagingChanges(b.readMoves(t, next, nil, "1.4.9")), "1.4.2 to 1.4.9", "1.4.9 to 1.4.2")
}

func TestForcePushThatAlsoRenamesIsAMove(t *testing.T) {
	m, shop := newShopModel()
	b := newBranch()
	log := &pawlv1.BranchLog{}
	readTip := func() {
		history.LogTipReading(log, history.TipReading{Commit: b.tip, Inventory: b.inventory(t), Time: b.now})
	}
	first := b.commit(m.files())
	readTip()
	shop.version = "1.4.9"
	b.commit(m.files())
	readTip()
	b.tip = first
	shop.version = "1.4.1"
	shop.helmName = "store"
	b.commit(m.files())
	readTip()
	m.clusters[0] = "staging-eu"
	b.commit(m.files())
	readTip()
	moves := b.readMoves(t, newReader(t), log, "1.4.9")
	expectEqual(t, stagingChanges(moves), "1.4.9 to 1.4.1")
	if !slices.ContainsFunc(moves, func(move *pawlv1.Move) bool { return move.GetCluster() == "staging-eu" }) {
		t.Errorf("no move has today's cluster: %v", moves)
	}
}

func TestCommitFromAWrongClockDelaysNoLaterCommit(t *testing.T) {
	m, shop := newShopModel()
	b := newBranch()
	today := b.now
	b.now = today.AddDate(50, 0, 0)
	b.commit(m.files())
	b.now = today
	for _, version := range []string{"1.4.8", "1.4.9"} {
		shop.version = version
		b.commit(m.files())
	}
	var years []string
	for _, move := range b.readMoves(t, newReader(t), nil, "1.4.8") {
		if move.GetCluster() == "staging" && move.GetFrom() != nil {
			landed := max(move.GetLanded().GetSeconds(), move.GetTime().GetSeconds())
			years = append(years, time.Unix(landed, 0).UTC().Format("2006"))
		}
	}
	expectEqual(t, years, "2020", "2020")
}

func TestLoweringWhileTheReleaseIsLeftOutIsFound(t *testing.T) {
	m, shop := newShopModel()
	m.clusters = m.clusters[:1]
	b := newBranch()
	commit := func() {
		files := m.files()
		delete(files, "overlays/staging/shop.yaml")
		b.commit(files)
	}
	shop.version = "1.4.9"
	for _, isAbsent := range []bool{true, false, true} {
		shop.overlays[0].isAbsent = isAbsent
		commit()
	}
	shop.version = "1.4.2"
	commit()
	shop.overlays[0].isAbsent = false
	commit()
	expectEqual(t, stagingChanges(b.readMoves(t, newReader(t), nil, "1.4.3")), "1.4.9 to ")
}
