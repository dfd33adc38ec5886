package edit_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

func chartYAML(own, cache, queue string) string {
	return fmt.Sprintf("name: shop\nversion: %s\ndependencies:\n"+
		"- {name: cache, version: %s, repository: r}\n- {name: queue, version: %s, repository: r}\n", own, cache, queue)
}

func chartLock(cache, queue string) string {
	entries := fmt.Sprintf(`[{"name":"cache","version":%q,"repository":"r"},`+
		`{"name":"queue","version":%q,"repository":"r"}]`, cache, queue)
	digest := sha256.Sum256([]byte("[" + entries + "," + entries + "]"))
	return fmt.Sprintf("dependencies: %s\ndigest: sha256:%x\n", entries, digest)
}

func TestCommitsOfDependencies(t *testing.T) {
	original := chartYAML("0.1.0", "1.0.0", "2.0.0")
	repo := ct.NewRepository(t)
	repo.Commit("main", "Chart.yaml", original)
	repo.Commit("main", "Chart.lock", chartLock("1.0.0", "2.0.0"))
	editOf := func(from, to string, dependency *pawlv1.DependencyEdit) *pawlv1.Edit {
		return &pawlv1.Edit{Value: to, Span: &pawlv1.Span{
			Offset:     int64(strings.Index(original, from)),
			Text:       from,
			Value:      from,
			Location:   &pawlv1.Location{File: "Chart.yaml"},
			Dependency: dependency,
		}}
	}
	move := func(name, from, to, batch string) *pawlv1.Update {
		edit := editOf(from, to, &pawlv1.DependencyEdit{LockFile: "Chart.lock", RaisesVersion: true})
		update := ct.Update(name, to)
		update.Batch = batch
		update.Location = edit.GetSpan().GetLocation()
		update.Edits = []*pawlv1.Edit{edit}
		return update
	}
	changeOf := func(updates ...*pawlv1.Update) *pawlv1.Change {
		change := repo.Change(updates...)
		change.Preconditions.Files = change.GetPreconditions().GetListing()
		return change
	}
	// expect takes the three versions of each commit.
	expect := func(t *testing.T, change *pawlv1.Change, commits ...[3]string) {
		t.Helper()
		drafts, err := newDrafter(t).Commits(repo.Tree(), change)
		ct.Must(t, err)
		ct.Equal(t, "commits", len(drafts), len(commits))
		for i, want := range commits {
			ct.Equal(t, "Chart.yaml", string(drafts[i].Files["Chart.yaml"]), chartYAML(want[0], want[1], want[2]))
			ct.Equal(t, "Chart.lock", string(drafts[i].Files["Chart.lock"]), chartLock(want[1], want[2]))
			trailers, _ := commitmsg.ReadTrailers(drafts[i].Message)
			ct.Equal(t, "other files", strings.Join(trailers.Pins[0].OtherFiles, " "), "Chart.lock")
		}
	}

	t.Run("one commit raises the version once", func(t *testing.T) {
		change := changeOf(move("cache", "1.0.0", "1.10.0", "a"), move("queue", "2.0.0", "2.1.0", "a"))
		expect(t, change, [3]string{"0.1.1", "1.10.0", "2.1.0"})
	})

	t.Run("each of two commits has a version and a lock of its own", func(t *testing.T) {
		change := changeOf(move("cache", "1.0.0", "1.10.0", "a"), move("queue", "2.0.0", "2.1.0", "b"))
		expect(t, change, [3]string{"0.1.1", "1.10.0", "2.0.0"}, [3]string{"0.1.2", "1.10.0", "2.1.0"})
	})

	t.Run("a version that follows the pin is not raised further", func(t *testing.T) {
		cache := move("cache", "1.0.0", "1.10.0", "a")
		cache.Edits = append(cache.Edits, editOf("0.1.0", "1.10.0", nil))
		change := changeOf(cache, move("queue", "2.0.0", "2.1.0", "b"))
		expect(t, change, [3]string{"1.10.0", "1.10.0", "2.0.0"}, [3]string{"1.10.1", "1.10.0", "2.1.0"})
	})

	t.Run("two branches do not raise the version alike", func(t *testing.T) {
		drafter := newDrafter(t)
		drafter.IsForBranch = true
		versionLine := func(update *pawlv1.Update) string {
			drafts, err := drafter.Commits(repo.Tree(), changeOf(update))
			ct.Must(t, err)
			return strings.Split(string(drafts[0].Files["Chart.yaml"]), "\n")[1]
		}
		first := versionLine(move("cache", "1.0.0", "1.10.0", "a"))
		ct.Equal(t, "the line in a later round", versionLine(move("cache", "1.0.0", "1.10.0", "a")), first)
		second := versionLine(move("queue", "2.0.0", "2.1.0", "a"))
		if first == second || !strings.HasPrefix(first, "version: 0.1.1 # ") {
			t.Errorf("the lines are %q and %q", first, second)
		}
	})

	t.Run("a lock that someone else has changed makes the change stale", func(t *testing.T) {
		change := changeOf(move("cache", "1.0.0", "1.10.0", "a"))
		repo.Commit("main", "Chart.lock", chartLock("1.0.0", "2.0.1"))
		_, err := newDrafter(t).Commits(repo.Tree(), change)
		if _, isStale := errors.AsType[*precondition.StaleError](err); !isStale {
			t.Errorf("got %v, want a StaleError", err)
		}
	})
}
