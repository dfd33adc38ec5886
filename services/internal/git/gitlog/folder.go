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

// Fleet returns the tree of the fleet's folder, or "" if there is no such folder or it has no manifests.
func (r *Reader) Fleet(root, folder string) (string, error) {
	if folder == "" {
		return root, nil
	}
	tree := root
	for name := range strings.SplitSeq(folder, "/") {
		children, err := r.children(tree)
		i := slices.IndexFunc(children, func(c git.Child) bool { return c.IsFolder && c.Name == name })
		if i < 0 {
			return "", err
		}
		tree = children[i].Hash
	}
	if found, err := r.hasManifest(git.Child{Hash: tree, IsFolder: true}); !found {
		return "", err
	}
	return tree, nil
}

// hasManifest reports whether a file may be a manifest, or a folder has such a file at any depth.
func (r *Reader) hasManifest(child git.Child) (bool, error) {
	entry := git.Entry{Path: child.Name, Kind: child.Kind}
	if !child.IsFolder && (entry.Steers() || !entry.IsYAML() || entry.Kind != git.Regular) {
		return entry.Steers(), nil
	}
	if found, isKnown := r.manifests[child.Hash]; isKnown {
		return found, nil
	}
	found, err := r.searchForManifest(child)
	if err != nil {
		return false, err
	}
	if r.manifests == nil {
		r.manifests = map[string]bool{}
	}
	r.manifests[child.Hash] = found
	return found, nil
}

func (r *Reader) searchForManifest(child git.Child) (bool, error) {
	if !child.IsFolder {
		content, err := r.Object(child.Hash)
		if errors.Is(err, git.ErrTooLarge) {
			return true, nil
		}
		return bytes.Contains(content, []byte("apiVersion")), err
	}
	children, err := r.children(child.Hash)
	for _, inner := range children {
		if found, err := r.hasManifest(inner); found || err != nil {
			return found, err
		}
	}
	return false, err
}

// FormerFolder returns the name that a folder had before the commit that filled it: the folder from which its files
// were removed, or else the one that most of its YAML files are copies from. It returns the same name if there is none.
func (r *Reader) FormerFolder(before, after, folder string) (string, error) {
	changes, err := r.Diff(before, after)
	if err != nil {
		return folder, err
	}
	// added has the blobs of the new files, by their paths within the folder.
	added := map[string]string{}
	addedYAML := 0
	var removed []git.Entry
	for _, change := range changes {
		inside, isInside := strings.CutPrefix(change.After.Path, folder+"/")
		switch {
		case change.After.Blob == "":
			removed = append(removed, change.Before)
		case isInside && change.After.IsYAML():
			added[inside] = change.After.Blob
			addedYAML++
		}
	}
	if former, count := commonestFolder(removed, func(inside, _ string) bool { return added[inside] != "" }); count > 0 {
		return former, nil
	}
	entries, err := r.Files(before).Entries()
	former, count := commonestFolder(entries, func(inside, blob string) bool { return added[inside] == blob })
	if 2*count > addedYAML {
		return former, nil
	}
	return folder, err
}

// commonestFolder returns the folder with the most entries that match, given their paths within it, and their number.
func commonestFolder(entries []git.Entry, matches func(inside, blob string) bool) (folder string, count int) {
	counts := map[string]int{}
	for _, entry := range entries {
		steps := strings.Split(entry.Path, "/")
		for i := range steps {
			if matches(path.Join(steps[i:]...), entry.Blob) {
				counts[path.Join(steps[:i]...)]++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > count {
			folder = name
			count = counts[name]
		}
	}
	return folder, count
}
