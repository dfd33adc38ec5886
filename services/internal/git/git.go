// Package git defines how Pawl reads and writes a repository: a Tree of files, and a Branch to commit to.
// Package bare implements them for a remote repository, and package worktree for a local directory.
package git

import (
	"context"
	"crypto/sha1" //nolint:gosec // git names blobs by SHA-1
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

const (
	// MaxFileSize is the size of the largest file that Pawl reads.
	MaxFileSize = sizelimit.Manifest
	// MaxRecent is the most commits that Branch.Since returns.
	MaxRecent = 10_000
)

var (
	// ErrTooLarge means that a file is larger than MaxFileSize.
	ErrTooLarge error = sizelimit.ExceededError{What: "the file", Bytes: MaxFileSize}
	// ErrShallow means that an object is missing, because the available history does not go back far enough.
	ErrShallow = errors.New("the history is cut short")
	// ErrMoved means that someone else wrote to the branch first.
	ErrMoved = errors.New("the branch has moved")
)

// RefusedError means that a write failed, and will fail again until a person removes the cause.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Branch is an open branch of a repository. It is not safe for concurrent use.
type Branch interface {
	// Tip returns the branch's current files. The other methods refer to the commit that Tip last returned.
	Tip(ctx context.Context) (Tree, error)
	// At returns the files of another revision. After a call to At, the Branch must only be read.
	At(ctx context.Context, revision Revision) (Tree, error)
	// Since returns the commits after base, up to the tip, oldest first. If base is no longer in the history,
	// Since returns the most recent commits, up to MaxRecent.
	Since(ctx context.Context, base string) ([]Commit, error)
	// Store returns the objects of a commit that Tip has returned, and of that commit's ancestors.
	Store(ctx context.Context, commit string) (Store, error)
	// Write commits all the drafts on top of the tip, or none of them. It returns ErrMoved if the branch has a
	// different tip by then, in which case the branch may or may not contain the drafts.
	Write(ctx context.Context, drafts []Draft) (pawlv1.Result, []Commit, error)
	// Claims returns the claims that writers have on the branch.
	Claims(ctx context.Context) ([]*pawlv1.Claim, error)
	// Claim records a claim on the branch, and removes the claims in replaced.
	Claim(ctx context.Context, claim *pawlv1.Claim, replaced []*pawlv1.Claim, now time.Time) error
	// Close releases the branch's files, locks and processes.
	Close() error
}

// Revision selects a commit of a repository. The zero value selects the tip of the default branch.
type Revision struct {
	// Name is a branch, a tag or a full reference.
	Name string
	// Range is a version range. It selects the highest tag in that range.
	Range string
	// Commit is the hash of a commit in the history of Name.
	Commit string
}

// Draft describes a commit to be made.
type Draft struct {
	Message string
	Time    time.Time
	// Files holds the new content of files, by path.
	Files map[string][]byte
	// Created has the paths in Files that do not exist yet.
	Created []string
}

// Commit is an existing commit.
type Commit struct {
	Hash    string
	Message string
	Time    time.Time
}

// Store gives access to a repository's objects. It is valid until its Branch is closed, and is not safe for
// concurrent use.
type Store struct {
	// Object returns the content of an object. It may fail with ErrTooLarge or ErrShallow.
	Object func(hash string) ([]byte, error)
	// Folder is the path, in each commit, of the folder that Pawl was given. It is "" for the repository's root.
	Folder string
	// Branch is the branch that was fetched, or "" for a directory.
	Branch string
	// CheckedOut is the branch that a checkout is on, if any.
	CheckedOut string
}

// BlobID returns the SHA-1 hash that git gives to a blob with this content.
func BlobID(content []byte) string {
	hash := sha1.New() //nolint:gosec // git names blobs by SHA-1
	_, _ = fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}

// ReadAll reads a file of a known size. It returns ErrTooLarge, and reads nothing, if size is above MaxFileSize.
func ReadAll(reader io.Reader, size int64) ([]byte, error) {
	if size > MaxFileSize {
		return nil, ErrTooLarge
	}
	content := make([]byte, size)
	_, err := io.ReadFull(reader, content)
	return content, err
}
