package worktree_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/git/worktree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeToCheckout edits a.yaml and creates the given files, in a checkout in which git ignores an existing z.yaml. It
// returns a function that reads a file of the checkout.
func writeToCheckout(t *testing.T, writes runmode.Checkout, created ...string) (read func(string) string, _ error) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := t.TempDir()
	for name, content := range map[string]string{"a.yaml": "old", "z.yaml": "mine", ".gitignore": "z.yaml"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	commit := []string{"-c", "user.name=Ann", "-c", "user.email=ann@example.org", "commit", "--message=Start"}
	for _, args := range [][]string{{"init"}, {"add", "."}, commit} {
		_, err := gitcmd.Git{Dir: dir}.Run(t.Context(), args...)
		must(t, err)
	}
	checkout, err := worktree.Open(dir, writes, runmode.Mode{Checkout: writes}, config.Default())
	must(t, err)
	t.Cleanup(func() { _ = checkout.Close() })
	_, err = checkout.Tip(t.Context())
	must(t, err)

	draft := git.Draft{Message: "Edit\n", Time: time.Unix(1, 0), Files: map[string][]byte{"a.yaml": []byte("new")}}
	for _, path := range created {
		draft.Files[path] = []byte("created")
		draft.Created = append(draft.Created, path)
	}
	_, _, err = checkout.Write(t.Context(), []git.Draft{draft})
	return func(path string) string {
		content, _ := os.ReadFile(filepath.Join(dir, path)) // an absent file reads as empty
		return string(content)
	}, err
}

func TestCreatingFiles(t *testing.T) {
	for _, writes := range []runmode.Checkout{runmode.EditOnly, runmode.CommitOnly} {
		read, err := writeToCheckout(t, writes, "prod/b.yaml")
		must(t, err)
		if read("a.yaml") != "new" || read("prod/b.yaml") != "created" {
			t.Errorf("mode %v: the files have %q and %q", writes, read("a.yaml"), read("prod/b.yaml"))
		}

		read, err = writeToCheckout(t, writes, "prod/b.yaml", "z.yaml")
		got := [...]string{read("a.yaml"), read("prod/b.yaml"), read("z.yaml")}
		if err == nil || got != [...]string{"old", "", "mine"} {
			t.Errorf("mode %v: over an ignored file, got the error %v and the files %q", writes, err, got)
		}
	}
}
