package gitlog

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// FleetTree returns the hash of the tree at folder, below the tree root. It returns "" if there is no such folder, or
// if the folder has no manifests. The folder "" is always root itself.
func (r *Reader) FleetTree(root, folder string) (string, error) {
	if folder == "" {
		return root, nil
	}
	tree := root
	for name := range strings.SplitSeq(folder, "/") {
		children, err := r.readTree(tree)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(children, func(child git.Child) bool { return child.IsFolder && child.Name == name })
		if i < 0 {
			return "", nil
		}
		tree = children[i].Hash
	}
	found, err := r.hasManifest(git.Child{Hash: tree, IsFolder: true})
	if err != nil || !found {
		return "", err
	}
	return tree, nil
}

// hasManifest reports whether a file may be a manifest, or whether a folder has such a file at any depth.
func (r *Reader) hasManifest(child git.Child) (bool, error) {
	if !child.IsFolder {
		entry := git.Entry{Path: child.Name, Kind: child.Kind}
		if entry.AffectsBuildByPresence() {
			return true, nil
		}
		if entry.Kind != git.Regular || !entry.IsYAML() {
			return false, nil
		}
	}
	if found, isCached := r.hasManifestByHash[child.Hash]; isCached {
		return found, nil
	}
	search := r.fileHasManifest
	if child.IsFolder {
		search = r.folderHasManifest
	}
	found, err := search(child.Hash)
	if err != nil {
		return false, err
	}
	if r.hasManifestByHash == nil {
		r.hasManifestByHash = map[string]bool{}
	}
	r.hasManifestByHash[child.Hash] = found
	return found, nil
}

func (r *Reader) fileHasManifest(hash string) (bool, error) {
	content, err := r.Object(hash)
	if errors.Is(err, git.ErrTooLarge) {
		return true, nil // a file that cannot be read may be a manifest
	}
	return bytes.Contains(content, []byte("apiVersion")), err
}

func (r *Reader) folderHasManifest(hash string) (bool, error) {
	children, err := r.readTree(hash)
	if err != nil {
		return false, err
	}
	for _, child := range children {
		if found, err := r.hasManifest(child); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// FormerFolder returns the earlier path of a folder that a commit filled, given the root trees before and after that
// commit. The earlier path is the folder from which the commit removed files of the same names. Failing that, it is
// the folder from which most of the new YAML files were copied. Failing both, FormerFolder returns folder.
func (r *Reader) FormerFolder(before, after, folder string) (string, error) {
	changes, err := r.Diff(before, after)
	if err != nil {
		return folder, err
	}
	// addedBlobs has the blobs of the folder's new YAML files, by their paths within the folder.
	addedBlobs := map[string]string{}
	var removed []git.Entry
	for _, change := range changes {
		relativePath, isInside := strings.CutPrefix(change.After.Path, folder+"/")
		switch {
		case change.After.Blob == "":
			removed = append(removed, change.Before)
		case isInside && change.After.IsYAML():
			addedBlobs[relativePath] = change.After.Blob
		}
	}

	hasSamePath := func(relativePath, _ string) bool { return addedBlobs[relativePath] != "" }
	movedFrom, moved := folderWithMostMatches(removed, hasSamePath)
	if moved > 0 {
		return movedFrom, nil
	}

	entries, err := r.Files(before).Entries()
	if err != nil {
		return folder, err
	}
	isCopy := func(relativePath, blob string) bool { return addedBlobs[relativePath] == blob }
	copiedFrom, copied := folderWithMostMatches(entries, isCopy)
	if 2*copied > len(addedBlobs) {
		return copiedFrom, nil
	}
	return folder, nil
}

// folderWithMostMatches returns the folder that holds the most matching entries, and the number of those entries.
// It calls matches for each folder above an entry, with the entry's path relative to that folder.
func folderWithMostMatches(entries []git.Entry, matches func(relativePath, blob string) bool) (string, int) {
	counts := map[string]int{}
	for _, entry := range entries {
		segments := strings.Split(entry.Path, "/")
		for i := range segments {
			if matches(path.Join(segments[i:]...), entry.Blob) {
				counts[path.Join(segments[:i]...)]++
			}
		}
	}
	var best string
	var bestCount int
	for _, folder := range slices.Sorted(maps.Keys(counts)) {
		if counts[folder] > bestCount {
			best = folder
			bestCount = counts[folder]
		}
	}
	return best, bestCount
}
