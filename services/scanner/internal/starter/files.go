package starter

import (
	"errors"
	"regexp"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

// ReadRenovate returns a tree's configuration for Renovate, or nil. url is the repository's, or "" if it is unknown.
func ReadRenovate(tree git.Tree, url string) (*renovate.Config, error) {
	entries, err := tree.Entries()
	if err != nil {
		return nil, err
	}
	repository := files{tree: tree, url: url, entries: map[string]git.Entry{}}
	for _, entry := range entries {
		repository.entries[entry.Path] = entry
	}
	return renovate.Load(repository)
}

// files implements renovate.Repository.
type files struct {
	tree    git.Tree
	url     string
	entries map[string]git.Entry
}

func (f files) Has(path string) bool {
	_, exists := f.entries[path]
	return exists
}

func (f files) Read(path string) ([]byte, error) {
	if f.entries[path].Kind != git.Regular {
		return nil, errors.New("it is a symbolic link or a submodule, and must be a file")
	}
	return f.tree.Read(f.entries[path])
}

// IsNamed goes by the repository's URL. Without a URL, it goes by the URLs that the fleet's own manifests have.
func (f files) IsNamed(name string) bool {
	ending := `[/:]` + regexp.QuoteMeta(name) + `(\.git)?/?`
	if f.url != "" {
		return regexp.MustCompile(`(?i)` + ending + `$`).MatchString(f.url)
	}
	inManifest := regexp.MustCompile(`(?i)\burl: *\S+` + ending + `["',}\s]`)
	for path, entry := range f.entries {
		if !entry.IsYAML() {
			continue
		}
		if content, err := f.Read(path); err == nil && inManifest.Match(content) {
			return true
		}
	}
	return false
}
