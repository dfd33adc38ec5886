package precondition

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// Files is a tree in which a change's file preconditions have been found to hold.
type Files struct {
	tree    git.Tree
	entries []git.Entry
	// required has the blob id of each file that must not change, by path. The id is empty for an absent file.
	required map[string]string
}

// CheckFiles returns a StaleError if tree could lead to another decision than the tree that the change was decided on.
//
// The files that the change depends on must be unchanged, and the folders that it depends on must have the same files.
// Any other file may have been added, changed or removed, unless it affects what a build reads or now mentions one of
// the change's names.
func CheckFiles(tree git.Tree, preconditions *pawlv1.Preconditions) (Files, error) {
	entries, err := tree.Entries()
	if err != nil {
		return Files{}, err
	}
	files := Files{tree: tree, entries: entries, required: blobsByPath(preconditions.GetFiles())}
	current, err := files.checkEntries(preconditions)
	if err != nil {
		return Files{}, err
	}
	for _, listed := range preconditions.GetListing() {
		entry := git.Entry{Path: listed.GetPath()}
		if _, exists := current[entry.Path]; !exists && entry.AffectsBuildByPresence() {
			return Files{}, fileGone(entry.Path)
		}
	}
	for _, required := range preconditions.GetFiles() {
		if folder, isListing := git.ListedFolder(required.GetPath()); isListing {
			if git.HashFolder(entries, folder) != required.GetBlob() {
				return Files{}, &StaleError{Reason: "a file has been added to or removed from " + folder + "/"}
			}
		} else if current[required.GetPath()] != required.GetBlob() {
			return Files{}, fileChanged(required.GetPath())
		}
	}
	return files, nil
}

// checkEntries returns a StaleError if a new or changed file could affect the change. Otherwise it returns the blob ids
// of the required and watched files, by path. An unreadable file has an empty id.
func (f Files) checkEntries(preconditions *pawlv1.Preconditions) (map[string]string, error) {
	listed := blobsByPath(preconditions.GetListing())
	current := map[string]string{}
	for _, entry := range f.entries {
		_, isRequired := f.required[entry.Path]
		wasRead := listed[entry.Path] != ""
		if !isRequired && !wasRead && !entry.IsWatched() {
			continue
		}
		if entry.Blob != "" && entry.Blob == listed[entry.Path] {
			current[entry.Path] = entry.Blob
			continue
		}
		content, err := readIfReadable(f.tree, entry)
		if err != nil {
			return nil, err
		}
		if content == nil {
			current[entry.Path] = ""
			continue
		}
		blob := git.BlobID(content)
		if blob != listed[entry.Path] && mayAffectChange(entry, content, preconditions.GetNames()) {
			return nil, fileChanged(entry.Path)
		}
		current[entry.Path] = blob
	}
	return current, nil
}

// Read returns the content of a required file. It checks the content again, because a file in a directory can change
// even between CheckFiles and this read.
func (f Files) Read(path string) ([]byte, error) {
	i, found := slices.BinarySearchFunc(f.entries, path, func(entry git.Entry, path string) int {
		return cmp.Compare(entry.Path, path)
	})
	if !found {
		return nil, fileGone(path)
	}
	content, err := f.tree.Read(f.entries[i])
	if err != nil {
		return nil, err
	}
	if git.BlobID(content) != f.required[path] {
		return nil, fileChanged(path)
	}
	return content, nil
}

// CheckAbsent returns a StaleError unless a file can be created at path: nothing may be at that path or below it, and
// none of its folders may be a file, a link or a submodule.
func (f Files) CheckAbsent(path string) error {
	for _, entry := range f.entries {
		if strings.HasPrefix(entry.Path+"/", path+"/") || strings.HasPrefix(path, entry.Path+"/") {
			return &StaleError{Reason: path + " cannot be created, because " + entry.Path + " exists"}
		}
	}
	return nil
}

// mayAffectChange reports whether a new or changed file could alter a decision about one of the names.
func mayAffectChange(entry git.Entry, content []byte, names []string) bool {
	if entry.AffectsBuildByPresence() {
		return true
	}
	// A script or similar file matters only if a "pawl:" comment makes one of its lines follow a release.
	mayBeManifest := entry.IsYAML() || path.Ext(entry.Path) == ".json"
	if !mayBeManifest && !bytes.Contains(content, []byte("pawl:")) {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(content, []byte(name)) })
}

// readIfReadable returns nil for an entry that the scanner would have skipped too.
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

func fileChanged(path string) error { return &StaleError{Reason: path + " has changed"} }

func fileGone(path string) error { return &StaleError{Reason: path + " is gone"} }
