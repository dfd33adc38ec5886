package controller_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// repositories is a scanner with several repositories. Each has a fixture of its own, which shares the scanner.
type repositories struct {
	*fixture
	byName map[string]*fixture
}

// newRepositories lists empty repositories in the given order. A name that starts with "+" is given by --with, and one
// that ends with "!" has root: true.
func newRepositories(t *testing.T, names ...string) repositories {
	t.Helper()
	all := repositories{fixture: newFixture(t), byName: map[string]*fixture{}}
	all.config.Repositories = nil
	for _, written := range names {
		name, isGiven := strings.CutPrefix(written, "+")
		name, isRoot := strings.CutSuffix(name, "!")
		own := *all.fixture
		own.gitDir = filepath.Join(t.TempDir(), name)
		must(t, os.Mkdir(own.gitDir, 0o700))
		own.git("init", "--initial-branch=main")
		listed := config.Repository{URL: "file://" + own.gitDir, IsGiven: isGiven, IsRoot: isRoot}
		target, err := listed.Locate()
		must(t, err)
		own.id = target.Repository.GetId()
		all.config.Repositories = append(all.config.Repositories, strictyaml.At[config.Repository]{Value: listed})
		all.byName[name] = &own
	}
	return all
}

func (r repositories) start(mode runmode.Mode) {
	r.fixture.start(mode)
	for _, own := range r.byName {
		own.bus = r.bus
		own.view = r.view
		own.client = r.client
	}
	r.scanAll()
}

func (r repositories) scanAll() {
	r.t.Helper()
	response, err := r.client.Scan(r.t.Context(), &pawlv1.ScanRequest{})
	must(r.t, err)
	for _, own := range r.byName {
		own.awaitGeneration(response.GetSweep())
	}
}

// expectRoots checks which fleet decides each repository. Each is written as "NAME:ROOT", or "NAME" for a root.
func (r repositories) expectRoots(want ...string) {
	r.t.Helper()
	var got []string
	for name, own := range r.byName {
		head := own.inventoryHead()
		if head.GetRootId() != "" {
			name += ":" + bus.Inventories.FromView(r.view, head.GetRootId()).GetRepository().GetName()
		}
		if (head.GetRootId() == "") != (head.GetInventoryBlob() != "") {
			name += " undecided"
		}
		got = append(got, name)
	}
	if !slices.Equal(lists.Set(got), lists.Set(want)) {
		r.t.Errorf("got the roots %q, want %q", lists.Set(got), want)
	}
}

func (f *fixture) commitFile(name, content string) {
	f.t.Helper()
	file := filepath.Join(f.gitDir, name)
	must(f.t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(f.t, os.WriteFile(file, []byte(content), 0o600))
	f.git("add", ".")
	f.git("commit", "--message", "Change "+name)
}

func (f *fixture) inventory() *pawlv1.Inventory {
	f.t.Helper()
	found, err := bus.GetBlob[*pawlv1.Inventory](f.t.Context(), f.bus, f.inventoryHead().GetInventoryBlob())
	must(f.t, err)
	return found
}

// hide makes the repository unreadable, and returns a function that undoes that.
func (f *fixture) hide() (restore func()) {
	must(f.t, os.Rename(f.gitDir, f.gitDir+".away"))
	return func() { must(f.t, os.Rename(f.gitDir+".away", f.gitDir)) }
}

const sourceFile = "clusters/prod/sources.yaml"

// follow returns a source for a repository, and a Kustomization that applies all of it.
func follow(name string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: %[1]s, namespace: flux-system}
spec: {url: "https://git.example/acme/%[1]s", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %[1]s, namespace: flux-system}
spec: {path: ./, sourceRef: {kind: GitRepository, name: %[1]s}}
`, name)
}

// newPlatform returns repositories in which "fleet" names "team", which has the release at 1.0.0.
func newPlatform(t *testing.T, names ...string) (all repositories, fleet, team *fixture) {
	t.Helper()
	all = newRepositories(t, names...)
	fleet = all.byName["fleet"]
	team = all.byName["team"]
	fleet.commitFile(sourceFile, follow("team"))
	team.commitVersion("1.0.0")
	return all, fleet, team
}

func TestAMemberIsReadOnlyAsAPartOfItsFleet(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"fleet", "team"}, {"team", "fleet"}, {"fleet", "+team"}, {"team", "+fleet"}} {
		all, fleet, _ := newPlatform(t, names...)
		all.start(singleCommand)
		all.expectRoots("fleet", "team:fleet")
		release := fleet.release()
		if release.GetCluster() != "prod" || release.GetPin().GetFile() != "repo:team/shop.yaml" {
			t.Errorf("%v: got the release %v", names, release)
		}
		if _, err := all.client.GetValues(t.Context(), &pawlv1.GetValuesRequest{Release: "shop"}); err != nil {
			t.Errorf("%v: %v", names, err)
		}
	}
}

func TestMembershipFollowsTheRoot(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team", "other")
	all.byName["other"].commitVersion("1.0.0")
	all.start(installation)
	all.expectRoots("fleet", "team:fleet", "other")

	t.Log("A scan of the member reads the fleet.")
	revision := team.commitVersion("1.1.0")
	response, err := all.client.Scan(t.Context(), &pawlv1.ScanRequest{Repository: "team"})
	must(t, err)
	fleet.awaitGeneration(response.GetSweep())
	if fleet.release().GetVersion() != "1.1.0" || fleet.inventoryHead().GetMembers()[0].GetRevision() != revision {
		t.Errorf("got the head %v", fleet.inventoryHead())
	}

	t.Log("The member stays while the root is unreadable or broken.")
	restore := fleet.hide()
	all.scanAll()
	all.expectRoots("fleet", "team:fleet", "other")
	restore()
	fleet.commitFile(sourceFile, "kind: Kustomization\n[")
	all.scanAll()
	all.scanAll()
	all.expectRoots("fleet", "team:fleet", "other")

	t.Log("A new member loses its own inventory at once, and a former member gets one.")
	fleet.commitFile(sourceFile, follow("other"))
	response, err = all.client.Scan(t.Context(), &pawlv1.ScanRequest{Repository: "fleet"})
	must(t, err)
	fleet.awaitGeneration(response.GetSweep())
	all.expectRoots("fleet", "team:fleet", "other:fleet")
	all.scanAll()
	all.expectRoots("fleet", "team", "other:fleet")
}

func TestNoPossibleMemberIsDecidedWhileItsRootHasNeverBeenRead(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "first", "fleet", "team", "+given", "whole")
	all.byName["first"].commitVersion("1.0.0")
	all.byName["given"].commitVersion("1.0.0")
	all.byName["whole"].commitFile("clusters/prod/shop.yaml", fmt.Sprintf(manifests, all.charts.url, "1.0.0"))
	restore := fleet.hide()
	all.start(singleCommand)
	all.expectRoots("first", "fleet undecided", "team undecided", "given:first", "whole")
	if why := team.inventoryHead().GetError(); !strings.Contains(why, "may be a part of fleet") {
		t.Errorf("got the error %q", why)
	}
	if problems := fmt.Sprint(all.byName["first"].inventory().GetProblems()); !strings.Contains(problems, "--with") {
		t.Errorf("got the problems %s", problems)
	}
	restore()
	all.scanAll()
	all.scanAll()
	all.expectRoots("first", "fleet", "team:fleet", "given:first", "whole")
}

func TestAnUnreadableMemberLeavesItsFleetReadable(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team")
	team.hide()
	all.start(singleCommand)
	all.expectRoots("fleet", "team:fleet")
	at := fleet.inventory().GetClusters()[0].GetIncomplete().GetLocation()
	if at.GetFile() != sourceFile || at.GetLine() != 4 || fleet.inventoryHead().GetMembers()[0].GetError() == "" {
		t.Errorf("got the location %v and the head %v", at, fleet.inventoryHead())
	}
}

func TestOfTwoRepositoriesThatNameEachOtherTheFirstIsTheRoot(t *testing.T) {
	t.Parallel()
	all, _, team := newPlatform(t, "fleet", "team")
	team.commitFile("back.yaml", follow("fleet"))
	all.start(singleCommand)
	all.expectRoots("fleet", "team:fleet")
}

func TestNeitherOfTwoRootsWritesToTheirSharedMember(t *testing.T) {
	t.Parallel()
	all, fleet, _ := newPlatform(t, "fleet", "second", "team")
	second := all.byName["second"]
	second.commitFile(sourceFile, follow("team"))
	all.start(singleCommand)
	all.expectRoots("fleet", "second", "team:fleet")
	for root, other := range map[*fixture]string{fleet: "second", second: "fleet"} {
		why := root.inventory().GetPins()[0].GetUnsafe()
		if !strings.Contains(why, "also feeds the clusters of "+other) {
			t.Errorf("the pin is unsafe because %q", why)
		}
	}
}

func TestAMemberCannotDrawInAnotherFleet(t *testing.T) {
	t.Parallel()
	all, fleet, _ := newPlatform(t, "fleet", "second", "team", "tenant")
	all.byName["second"].commitFile(sourceFile, follow("tenant"))
	all.byName["tenant"].commitFile("sources.yaml", follow("team")+"---\n"+follow("fleet"))
	all.start(singleCommand)
	all.expectRoots("fleet", "second", "team:fleet", "tenant:second")
	if why := fleet.inventory().GetPins()[0].GetUnsafe(); why != "" {
		t.Errorf("the pin is unsafe because %q", why)
	}
}

func TestAMemberCannotMakeItselfARoot(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team", "other")
	other := all.byName["other"]
	other.commitVersion("1.0.0")
	team.commitFile("clusters/own/flux-system/gotk-sync.yaml", "")
	team.commitFile("clusters/own/sources.yaml", follow("other")+"---\n"+follow("fleet"))
	all.start(installation)
	for range 2 {
		all.expectRoots("fleet", "team:fleet", "other")
		if why := fleet.inventory().GetPins()[0].GetUnsafe(); !strings.Contains(why, "give it root: true") {
			t.Errorf("the member's pin is unsafe because %q", why)
		}
		if why := other.inventory().GetPins()[0].GetUnsafe(); why != "" {
			t.Errorf("the unrelated pin is unsafe because %q", why)
		}
		all.scanAll()
	}
}

func TestNoRepositoryNamesAnotherWhileItsPossibleRootHasNeverBeenRead(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "other", "fleet", "team")
	all.byName["other"].commitVersion("1.0.0")
	team.commitFile("clusters/own/flux-system/gotk-sync.yaml", "")
	team.commitFile("clusters/own/sources.yaml", follow("other"))
	fleet.hide()
	all.start(singleCommand)
	if why := team.inventoryHead().GetError(); !strings.Contains(why, "may be a part of fleet") {
		t.Errorf("got the error %q", why)
	}
}

func TestADeclaredRootKeepsItsOwnFleet(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team!")
	team.commitFile("clusters/own/flux-system/gotk-sync.yaml", "")
	all.start(singleCommand)
	all.expectRoots("fleet", "team")
	if why := fleet.inventory().GetPins()[0].GetUnsafe(); !strings.Contains(why, "also feeds the clusters of team") {
		t.Errorf("the pin is unsafe because %q", why)
	}
}

// moves returns the moves of the only release from or to 1.1.0.
func (f *fixture) moves() []*pawlv1.Move {
	f.t.Helper()
	head := f.inventoryHead()
	blob, err := f.bus.PutBlob(f.t.Context(), &pawlv1.HistoryRequest{
		RepositoryId:  f.id,
		Revision:      head.GetRevision(),
		InventoryBlob: head.GetInventoryBlob(),
		BranchLogBlob: head.GetBranchLogBlob(),
		Releases:      []*pawlv1.ReleaseHistory{{Id: f.release().GetLineage(), Versions: []string{"1.1.0"}}},
	})
	must(f.t, err)
	f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.HistoryBlob = blob })
	f.await("a history", func() bool { return bus.Histories.FromView(f.view, f.id).GetRequestBlob() == blob })
	answerBlob := bus.Histories.FromView(f.view, f.id).GetHistoryBlob()
	answer, err := bus.GetBlob[*pawlv1.History](f.t.Context(), f.bus, answerBlob)
	must(f.t, err)
	if answer.GetError() != "" {
		f.t.Fatal(answer.GetError())
	}
	return answer.GetAnswered().GetReleases()[0].GetMoves()
}

func TestTheHistoryHasAMembersRevertsAndForcePushes(t *testing.T) {
	t.Parallel()
	for _, isForced := range []bool{false, true} {
		all, fleet, team := newPlatform(t, "fleet", "team")
		all.start(installation)
		upgrade := team.commitVersion("1.1.0")
		all.scanAll()
		if moves := fleet.moves(); len(moves) == 0 || moves[len(moves)-1].GetCommit() != upgrade {
			t.Fatalf("after the upgrade, got the moves %v", moves)
		}
		if isForced {
			team.git("reset", "--hard", "HEAD~")
		} else {
			team.commitVersion("1.0.0")
		}
		all.scanAll()
		isLowering := func(move *pawlv1.Move) bool {
			return move.GetFrom().GetVersion() == "1.1.0" && move.GetTo().GetVersion() == "1.0.0" &&
				move.GetMember() == "team" && move.GetRewritten() == isForced
		}
		if moves := fleet.moves(); !slices.ContainsFunc(moves, isLowering) {
			t.Errorf("forced: %t; got the moves %v", isForced, moves)
		}
	}
}

func TestAMembersFilesAreEditedAtTheInventorysCommit(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team")
	team.writeValues("{old: 1}")
	team.git("commit", "--all", "--message", "Add values")
	all.start(singleCommand)
	team.commitVersion("1.1.0")
	expectRename(t, fleet.awaitFileEdits(fleet.requestRename()))
}

func TestARevisionOrAMergeOfAMemberIsBuiltInItsFleet(t *testing.T) {
	t.Parallel()
	all, fleet, team := newPlatform(t, "fleet", "team")
	base := team.git("rev-parse", "HEAD")
	team.git("checkout", "-b", "next")
	commit := team.commitVersion("1.1.0")
	team.git("checkout", "main")
	all.start(installation)
	expectUpgrade := func(blob string) {
		t.Helper()
		found, err := bus.GetBlob[*pawlv1.Inventory](t.Context(), all.bus, blob)
		must(t, err)
		releases := found.GetReleases()
		if len(releases) != 1 || releases[0].GetCluster() != "prod" || releases[0].GetVersion() != "1.1.0" {
			t.Errorf("got the releases %v", releases)
		}
	}

	request := &pawlv1.ReadRevisionRequest{RepositoryId: team.id, Ref: "next", CompareManifests: true}
	response, err := all.client.ReadRevision(t.Context(), request)
	must(t, err)
	expectUpgrade(response.GetInventoryBlob())

	_, err = bus.HeadChecks.Update(t.Context(), all.bus, team.id, func(checks *pawlv1.HeadChecks) {
		checks.Checks = []*pawlv1.HeadCheck{{Merge: &pawlv1.Merge{
			Ref:               "refs/heads/next",
			Commit:            commit,
			BaseRevision:      base,
			BaseInventoryBlob: fleet.inventoryHead().GetInventoryBlob(),
		}}}
	})
	must(t, err)
	all.await("a preview", func() bool { return len(bus.MergePreviews.FromView(all.view, team.id).GetPreviews()) > 0 })
	expectUpgrade(bus.MergePreviews.FromView(all.view, team.id).GetPreviews()[0].GetAfterBlob())
}
