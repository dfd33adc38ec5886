package journeys

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func cloneOf(t *testing.T, remote *world.Remote) string {
	t.Helper()
	dir := t.TempDir()
	world.Git(t, dir, "clone", "--quiet", remote.Address, ".")
	return dir
}

// killBeforePush runs pawl apply --push in a checkout, and kills it once it has committed.
func killBeforePush(t *testing.T, remote *world.Remote, dir string) {
	t.Helper()
	started := make(chan *world.Process, 1)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasSuffix(r.URL.Path, world.PushSuffix) {
			next.ServeHTTP(w, r)
			return
		}
		(<-started).Kill()
		http.Error(w, "the client has gone", http.StatusServiceUnavailable)
	})
	process := world.Start(t, world.Env(t.TempDir()), pawlPath(), "apply", "--push", dir)
	started <- process
	world.Await(t, "pawl is killed", process.HasEnded)
	remote.Intercept(nil)
	if subject := world.Git(t, dir, "log", "-1", "--format=%s"); subject != updateSubject {
		t.Fatalf("the checkout is at %q\n%s", subject, process.Log())
	}
}

func commitInCheckout(t *testing.T, dir string, flags ...string) {
	t.Helper()
	world.Files{"NOTES": "by a person"}.Write(t, dir)
	world.Git(t, dir, "add", "NOTES")
	world.Git(t, dir, append([]string{"commit", "--quiet"}, flags...)...)
}

func TestApplyKilledAfterItCommitsDecidesAgain(t *testing.T) {
	tests := map[string]struct {
		upstream world.Files
		want     []string
	}{
		"nothing has changed": {want: []string{initialSubject, updateSubject}},
		"an unrelated commit": {
			upstream: world.Files{"README": "The fleet."},
			want:     []string{initialSubject, "Meanwhile", updateSubject},
		},
		"a hold": {
			upstream: world.Files{"pawl.yaml": "rules: [{hold: Not yet}]"},
			want:     []string{initialSubject, "Meanwhile"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			remote, _ := dueShop(t)
			dir := cloneOf(t, remote)
			killBeforePush(t, remote, dir)
			if test.upstream != nil {
				remote.Commit("Meanwhile", test.upstream)
			}
			result := pawl(t, dir, 0, "apply", "--push")
			expectSubjects(t, remote, test.want...)
			if !strings.Contains(result.Stdout, "was never pushed, so it was taken back and decided again") {
				t.Errorf("stdout = %q", result.Stdout)
			}
			if status := world.Git(t, dir, "status", "--porcelain", "--branch"); status != "## main...origin/main" {
				t.Errorf("status = %q", status)
			}
		})
	}
}

func TestUnpushedUpdateOnAPersonsCommitIsPushedWithIt(t *testing.T) {
	remote, _ := dueShop(t)
	dir := cloneOf(t, remote)
	commitInCheckout(t, dir, "--message", "Notes")
	killBeforePush(t, remote, dir)
	pawl(t, dir, 0, "apply", "--push")
	expectSubjects(t, remote, initialSubject, "Notes", updateSubject)
}

func TestUnpushedUpdateThatAPersonBuiltOnIsKept(t *testing.T) {
	flagsByRefusal := map[string][]string{
		"other commits build on it": {"--message", "Notes"},
		"it has been amended":       {"--amend", "--no-edit"},
	}
	for want, flags := range flagsByRefusal {
		t.Run(want, func(t *testing.T) {
			remote, _ := dueShop(t)
			dir := cloneOf(t, remote)
			pawl(t, dir, 0, "apply")
			commitInCheckout(t, dir, flags...)
			head := world.Git(t, dir, "rev-parse", "HEAD")
			expectStderr(t, pawl(t, dir, 1, "apply", "--push"), want)
			expectSubjects(t, remote, initialSubject)
			if now := world.Git(t, dir, "rev-parse", "HEAD"); now != head {
				t.Errorf("the branch has moved from %s to %s", head, now)
			}
		})
	}
}

func TestUnpushedUpdateIsNoSuccessWhileTheRemoteIsDown(t *testing.T) {
	remote, _ := dueShop(t)
	dir := cloneOf(t, remote)
	pawl(t, dir, 0, "apply")
	remote.Intercept(world.Answer(http.StatusServiceUnavailable, ""))
	expectStderr(t, pawl(t, dir, 1, "apply", "--push"), "503")
}
