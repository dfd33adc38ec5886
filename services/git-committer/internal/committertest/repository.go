// Package committertest provides the fixtures that git-committer's tests share: a real git repository, an in-process
// bus and a fake clock.
package committertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// InitialVersion is the version that every chart has in a new Repository.
const InitialVersion = "1.4.2"

// Manifest returns a file that pins a chart. Its odd spacing and line endings would not survive re-serialising.
func Manifest(chart, version string) string {
	return "# runs " + InitialVersion + " or later\r\n" +
		"chart:    " + chart + "\r\n" +
		"version: '" + version + "'  # pinned\r\n"
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Repository is a bare repository that stands for a git server. Its branch main starts with shop.yaml and cart.yaml.
type Repository struct {
	Target config.Target
	// Opener opens the repository as git-committer does.
	Opener open.Opener
	// HostURL is the URL of the folder that has the repository at acme/fleet.git.
	HostURL string

	t *testing.T
	// bareDir is the repository itself, and workDir is a person's checkout of it.
	bareDir, workDir string
}

// NewRepository creates a repository in a temporary folder.
func NewRepository(t *testing.T) *Repository {
	t.Helper()
	root := t.TempDir()
	r := &Repository{
		HostURL: "file://" + root,
		t:       t,
		bareDir: filepath.Join(root, "acme", "fleet.git"),
		workDir: filepath.Join(root, "work"),
	}
	r.run(root, "init", "--bare", "--initial-branch=main", r.bareDir)
	r.run(root, "init", "--initial-branch=main", r.workDir)
	r.Git("config", "core.hooksPath", filepath.Join(r.bareDir, "hooks"))
	r.commitAndPush("main", map[string]string{
		"shop.yaml": Manifest("shop", InitialVersion),
		"cart.yaml": Manifest("cart", InitialVersion),
	})

	var err error
	r.Target, err = config.Repository{URL: "file://" + r.bareDir}.Locate()
	Must(t, err)
	settings := config.Default()
	network := httpclient.New(settings.Network)
	t.Cleanup(network.Close)
	r.Opener = open.Opener{Config: settings, Network: network, Dir: filepath.Join(root, "data")}
	return r
}

// ID returns the repository's id, which is its key on the bus.
func (r *Repository) ID() string { return r.Target.Repository.GetId() }

func (r *Repository) run(dir string, args ...string) string {
	r.t.Helper()
	identity := []string{"-c", "user.name=Ann", "-c", "user.email=ann@example.org"}
	command := exec.CommandContext(r.t.Context(), "git", append(identity, args...)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

// Git runs git in the bare repository, and returns its trimmed output.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	return strings.TrimSpace(r.run(r.bareDir, args...))
}

// Tip returns the commit that a branch is at, or "" if the branch does not exist.
func (r *Repository) Tip(branch string) string {
	r.t.Helper()
	return r.Git("for-each-ref", "--format=%(objectname)", "refs/heads/"+branch)
}

// File returns the exact content of a file on a branch.
func (r *Repository) File(branch, path string) string {
	r.t.Helper()
	return r.run(r.bareDir, "cat-file", "blob", branch+":"+path)
}

// Tree fetches the tip of main.
func (r *Repository) Tree() git.Tree {
	r.t.Helper()
	opener := r.Opener
	opener.Dir = r.t.TempDir()
	branch, err := opener.Branch(r.t.Context(), r.Target)
	Must(r.t, err)
	r.t.Cleanup(func() { _ = branch.Close() })
	tree, err := branch.Tip(r.t.Context())
	Must(r.t, err)
	return tree
}

// Commit pushes a person's commit to an existing branch. Empty content deletes the file.
func (r *Repository) Commit(branch, path, content string) {
	r.t.Helper()
	r.run(r.workDir, "fetch", r.bareDir, branch)
	r.run(r.workDir, "reset", "--hard", "FETCH_HEAD")
	r.commitAndPush(branch, map[string]string{path: content})
}

func (r *Repository) commitAndPush(branch string, files map[string]string) {
	r.t.Helper()
	for path, content := range files {
		if content == "" {
			Must(r.t, os.Remove(filepath.Join(r.workDir, path)))
			continue
		}
		Must(r.t, os.WriteFile(filepath.Join(r.workDir, path), []byte(content), 0o600))
	}
	r.run(r.workDir, "add", "--all")
	r.run(r.workDir, "commit", "--message=A person's commit")
	r.run(r.workDir, "push", r.bareDir, "HEAD:refs/heads/"+branch)
}

// SetPreReceiveHook makes the server run a shell script before it accepts each push.
func (r *Repository) SetPreReceiveHook(script string) {
	r.t.Helper()
	hooks := filepath.Join(r.bareDir, "hooks")
	Must(r.t, os.MkdirAll(hooks, 0o700))
	content := []byte("#!/bin/sh\n" + script + "\n")
	Must(r.t, os.WriteFile(filepath.Join(hooks, "pre-receive"), content, 0o700)) //nolint:gosec // git executes it
}

// TakeOffline makes the repository unreachable until restore is called.
func (r *Repository) TakeOffline() (restore func()) {
	r.t.Helper()
	Must(r.t, os.Rename(r.bareDir, r.bareDir+".away"))
	return func() { Must(r.t, os.Rename(r.bareDir+".away", r.bareDir)) }
}

// Update returns the update of a chart from InitialVersion. The chart's name is also its batch.
func Update(chart, to string) *pawlv1.Update {
	location := &pawlv1.Location{File: chart + ".yaml", Line: 3}
	span := &pawlv1.Span{
		Offset:   int64(strings.LastIndex(Manifest(chart, InitialVersion), InitialVersion)),
		Text:     InitialVersion,
		Value:    InitialVersion,
		Location: location,
	}
	return &pawlv1.Update{
		PinId:    "pin-" + chart,
		Kind:     pawlv1.PinKind_PIN_KIND_CHART,
		Name:     chart,
		Charts:   []string{chart},
		From:     InitialVersion,
		To:       to,
		Location: location,
		Clusters: []string{"prod"},
		Batch:    chart,
		Edits:    []*pawlv1.Edit{{Span: span, Value: to}},
	}
}

// Change returns a change whose preconditions describe main as it is now.
func (r *Repository) Change(updates ...*pawlv1.Update) *pawlv1.Change {
	r.t.Helper()
	preconditions := &pawlv1.Preconditions{}
	for line := range strings.Lines(r.Git("ls-tree", "-r", "main")) {
		fields := strings.Fields(line) // mode, type, blob, path
		file := &pawlv1.FileState{Path: fields[3], Blob: fields[2]}
		preconditions.Listing = append(preconditions.Listing, file)
		for _, update := range updates {
			if update.GetLocation().GetFile() == file.GetPath() {
				preconditions.Files = append(preconditions.Files, file)
				preconditions.Names = append(preconditions.Names, update.GetName())
			}
		}
	}
	return &pawlv1.Change{Updates: updates, Preconditions: preconditions}
}
