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
	// required has the files that must not change. The blob id is empty for an absent file.
	required fileList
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
	files := Files{tree: tree, entries: entries, required: newFileList(preconditions.GetFiles())}
	listing := newFileList(preconditions.GetListing())
	found, err := files.checkEntries(listing, preconditions.GetNames())
	if err != nil {
		return Files{}, err
	}
	for i, listed := range listing {
		if !found.listedExists[i] && (git.Entry{Path: listed.GetPath()}).AffectsBuildByPresence() {
			return Files{}, fileGone(listed.GetPath())
		}
	}
	for i, required := range files.required {
		if folder, isListing := git.ListedFolder(required.GetPath()); isListing {
			if git.HashFolder(entries, folder) != required.GetBlob() {
				return Files{}, &StaleError{Reason: "a file has been added to or removed from " + folder + "/"}
			}
		} else if found.requiredBlobs[i] != required.GetBlob() {
			return Files{}, fileChanged(required.GetPath())
		}
	}
	return files, nil
}

// foundFiles is what a tree has of the listed files and of the required files, in the order of those lists.
type foundFiles struct {
	listedExists []bool
	// requiredBlobs has an empty id for a file that is absent or unreadable.
	requiredBlobs []string
}

// checkEntries returns a StaleError if a new or changed file could affect the change. It walks the three sorted lists
// side by side, because a large repository has too many files to put them in a map for each change.
func (f Files) checkEntries(listing fileList, names []string) (foundFiles, error) {
	found := foundFiles{listedExists: make([]bool, len(listing)), requiredBlobs: make([]string, len(f.required))}
	listed := cursor{files: listing}
	required := cursor{files: f.required}
	for _, entry := range f.entries {
		listedFile := listed.advanceTo(entry.Path)
		isRequired := required.advanceTo(entry.Path) != nil
		if !isRequired && listedFile.GetBlob() == "" && !entry.IsWatched() {
			continue
		}
		blob, err := f.checkEntry(entry, listedFile.GetBlob(), names)
		if err != nil {
			return foundFiles{}, err
		}
		if listedFile != nil {
			found.listedExists[listed.position] = true
		}
		if isRequired {
			found.requiredBlobs[required.position] = blob
		}
	}
	return found, nil
}

// checkEntry returns a file's blob id, or "" if the file is unreadable.
func (f Files) checkEntry(entry git.Entry, listedBlob string, names []string) (string, error) {
	if entry.Blob != "" && entry.Blob == listedBlob {
		return entry.Blob, nil
	}
	content, err := readIfReadable(f.tree, entry)
	if err != nil || content == nil {
		return "", err
	}
	blob := git.BlobID(content)
	if blob != listedBlob && mayAffectChange(entry, content, names) {
		return "", fileChanged(entry.Path)
	}
	return blob, nil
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
	if git.BlobID(content) != f.required.find(path).GetBlob() {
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

func fileChanged(path string) error { return &StaleError{Reason: path + " has changed"} }

func fileGone(path string) error { return &StaleError{Reason: path + " is gone"} }
