package edit

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// StaleError means that a change was judged on something that is no longer so.
type StaleError struct{ Reason string }

func (e *StaleError) Error() string { return e.Reason }

// checkGrounds returns a StaleError unless the tree would be judged as the change's was.
func checkGrounds(tree git.Tree, entries []git.Entry, grounds *pawlv1.Preconditions) error {
	listed := blobsByPath(grounds.GetListing())
	required := blobsByPath(grounds.GetFiles())
	now := map[string]string{}
	for _, entry := range entries {
		_, isRequired := required[entry.Path]
		if !isRequired && !entry.IsWatched() {
			continue
		}
		now[entry.Path] = entry.Blob
		if entry.Blob != "" && entry.Blob == listed[entry.Path] {
			continue
		}
		content, err := readIfReadable(tree, entry)
		if err != nil {
			return err
		}
		if content == nil {
			now[entry.Path] = ""
			continue
		}
		now[entry.Path] = git.BlobID(content)
		mentioned := func(name string) bool { return bytes.Contains(content, []byte(name)) }
		if now[entry.Path] != listed[entry.Path] && (entry.Steers() || mayMatter(entry, content) && slices.ContainsFunc(grounds.GetNames(), mentioned)) {
			return &StaleError{entry.Path + " has changed"}
		}
	}
	for _, file := range grounds.GetListing() {
		if _, exists := now[file.GetPath()]; !exists && (git.Entry{Path: file.GetPath()}).Steers() {
			return &StaleError{file.GetPath() + " is gone"}
		}
	}
	for _, file := range grounds.GetFiles() {
		if now[file.GetPath()] != file.GetBlob() {
			return &StaleError{file.GetPath() + " has changed"}
		}
	}
	return nil
}

// mayMatter passes over scripts and the like, unless a line in them follows a release.
func mayMatter(entry git.Entry, content []byte) bool {
	return entry.IsYAML() || bytes.Contains(content, []byte("pawl:"))
}

// readIfReadable returns nil for what the scanner, too, would have passed over.
func readIfReadable(tree git.Tree, entry git.Entry) ([]byte, error) {
	if entry.Kind == git.Submodule {
		return nil, nil
	}
	content, err := tree.Read(entry)
	if errors.Is(err, git.ErrTooLarge) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return content, err
}

func blobsByPath(files []*pawlv1.FileState) map[string]string {
	blobs := make(map[string]string, len(files))
	for _, file := range files {
		blobs[file.GetPath()] = file.GetBlob()
	}
	return blobs
}
