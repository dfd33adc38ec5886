// Package git is what a clone and a directory have in common: files to read, and a
// branch to write to.
package git

import (
	"context"
	"crypto/sha1" //nolint:gosec // git names blobs by SHA-1
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

// MaxFileSize is the largest file that is read.
const MaxFileSize = sizelimit.Manifest

// ErrTooLarge means that a file is above MaxFileSize.
var ErrTooLarge error = sizelimit.ExceededError{What: "the file", Bytes: MaxFileSize}

// Kind is what sort of thing an entry is.
type Kind int

// The kinds.
const (
	Regular Kind = iota
	Symlink
	Submodule
)

// Entry is anything in a tree but a folder.
type Entry struct {
	Path string
	Kind Kind
	// Blob is empty when it cannot be known without reading the file.
	Blob string
}

// IsYAML reports whether Flux would look at the entry for manifests.
func (e Entry) IsYAML() bool {
	extension := path.Ext(e.Path)
	return extension == ".yaml" || extension == ".yml"
}

// IsText reports whether the entry is of a type whose comments start with "#".
func (e Entry) IsText() bool {
	name := path.Base(e.Path)
	return e.IsYAML() || slices.Contains(textExtensions, path.Ext(name)) || slices.Contains(textNames, name)
}

var (
	textExtensions = []string{".sh", ".bash", ".env", ".mk", ".tf", ".tfvars", ".hcl", ".toml", ".properties", ".py", ".txt"}
	textNames      = []string{"Kustomization", "Makefile", "Dockerfile", "Containerfile", "Tiltfile", "justfile", "Justfile"}
)

// KustomizationNames are the names under which kustomize looks for a folder's own file.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// Steers reports whether the entry changes what a build reads, just by being there.
func (e Entry) Steers() bool {
	name := path.Base(e.Path)
	return e.Kind == Symlink || e.Kind == Regular && (name == ".sourceignore" || slices.Contains(KustomizationNames, name))
}

// IsWatched reports whether a change to the entry could matter although no build read it.
// The scanner lists all such entries, and git-committer checks them before it writes.
func (e Entry) IsWatched() bool { return e.Steers() || e.Kind == Regular && e.IsText() }

// Tree is a repository's files at one moment.
type Tree interface {
	// Revision is the commit, or "" outside git.
	Revision() string
	// Branch is the branch that was fetched, or "" for a directory.
	Branch() string
	// Entries returns everything, sorted by path.
	Entries() ([]Entry, error)
	// Read returns the content of a regular file, or the target of a symbolic link.
	Read(entry Entry) ([]byte, error)
}

// Revision says which commit of a repository is meant. The zero value is its default branch.
type Revision struct {
	// Name is a branch, a tag or a full reference.
	Name string
	// Range stands for the highest tag within it.
	Range string
	// Commit is looked for in the history of Name.
	Commit string
}

// Draft is a commit that is yet to be made.
type Draft struct {
	Message string
	Time    time.Time
	// Files holds the new content of existing files, by path.
	Files map[string][]byte
}

// Commit is a commit that exists.
type Commit struct {
	Hash    string
	Message string
	Time    time.Time
}

// Branch is open for one worker's use.
type Branch interface {
	// Tip returns the branch as it is now.
	Tip(ctx context.Context) (Tree, error)
	// At returns another revision. A branch that is used so is only for reading.
	At(ctx context.Context, revision Revision) (Tree, error)
	// Since returns the commits after base up to the last Tip, oldest first. If base
	// is no longer in history, it returns a bounded number of recent ones.
	Since(ctx context.Context, base string) ([]Commit, error)
	// Store returns the objects of a commit that Tip has given, and of those before it.
	Store(ctx context.Context, commit string) (Store, error)
	// Write puts all the drafts on top of the last Tip, or none. It returns ErrMoved
	// if that is no longer the tip, in which case they may or may not be in it.
	Write(ctx context.Context, drafts []Draft) (pawlv1.Result, []Commit, error)
	// Claims returns the claims that writers have on the branch of the last Tip.
	Claims(ctx context.Context) ([]*pawlv1.Claim, error)
	// Claim makes a claim on the branch of the last Tip, and removes those that it replaces.
	Claim(ctx context.Context, own *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error
	Close() error
}

// Store is a repository's objects. It lasts until its branch is closed, and is not safe for concurrent use.
type Store struct {
	// Object returns one's content, ErrTooLarge, or ErrShallow.
	Object func(hash string) ([]byte, error)
	// Folder is where in each commit the repository's files start; "" for its root.
	Folder string
	// Branch is as for Tree.
	Branch string
	// CheckedOut is the branch that a checkout is on, if any.
	CheckedOut string
}

// ErrShallow means that an object is beyond the history that can be had.
var ErrShallow = errors.New("the history is cut short")

// MaxRecent bounds how many commits Since returns.
const MaxRecent = 10_000

// ErrMoved means that someone else wrote to the branch first.
var ErrMoved = errors.New("the branch has moved")

// RefusedError means that the same write would fail again until a person acts.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// BlobID returns git's name for content.
func BlobID(content []byte) string {
	hash := sha1.New() //nolint:gosec // git names blobs by SHA-1
	_, _ = fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}

// ReadAll reads a file whose size is known, unless it is too large.
func ReadAll(reader io.Reader, size int64) ([]byte, error) {
	if size > MaxFileSize {
		return nil, ErrTooLarge
	}
	content := make([]byte, size)
	_, err := io.ReadFull(reader, content)
	return content, err
}
