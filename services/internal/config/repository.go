package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Repository is a git repository as the user names it.
type Repository struct {
	// URL may also be the path of a bare repository or of a directory.
	URL    string `yaml:"url"`
	Branch string `yaml:"branch"`
	Name   string `yaml:"name"`
	// IsRoot is true for a repository that is a fleet of its own, even if another fleet names it.
	IsRoot bool `yaml:"root"`
	// IsGiven is true for a repository that --with has added to the fleet of the others.
	IsGiven bool
}

// UnmarshalText reads the short form of a repository, which is just its URL.
func (r *Repository) UnmarshalText(written []byte) error {
	r.URL = string(written)
	return nil
}

func (r Repository) validate() error {
	if r.URL == "" {
		return errors.New("a repository needs a url")
	}
	return nil
}

// Target is a repository whose URL or path has been resolved.
type Target struct {
	// Repository holds no password, so it may be shown and stored.
	Repository *pawlv1.Repository
	// Directory is set if the repository is a local directory, which is read in place rather than cloned.
	Directory string
	// Login is the user name and password that were in an HTTP URL, if any.
	Login *url.Userinfo
	// IsRoot and IsGiven are copied from the Repository.
	IsRoot, IsGiven bool
}

// IsSelectedBy reports whether selector is the repository's id, name or URL. An empty selector selects every
// repository.
func (t Target) IsSelectedBy(selector string) bool {
	switch selector {
	case "", t.Repository.GetId(), t.Repository.GetName(), t.Repository.GetUrl():
		return true
	}
	return false
}

// Targets locates the configured repositories. If two repositories have the same name, the later one gets its branch
// or the start of its id as a suffix.
func (c *Config) Targets() ([]Target, error) {
	var targets []Target
	ids := map[string]bool{}
	names := map[string]bool{}
	for _, entry := range c.Repositories {
		target, err := entry.Value.Locate()
		if err != nil {
			return nil, err
		}
		target.IsRoot = entry.Value.IsRoot
		target.IsGiven = entry.Value.IsGiven
		repository := target.Repository
		if ids[repository.GetId()] {
			return nil, fmt.Errorf("repository %s is named twice", repository.GetUrl())
		}
		if names[repository.GetName()] {
			repository.Name += "@" + cmp.Or(entry.Value.Branch, repository.GetId()[:6])
		}
		ids[repository.GetId()] = true
		names[repository.GetName()] = true
		targets = append(targets, target)
	}
	return targets, nil
}

// Locate works out whether the repository is remote, a local bare repository or a directory, and gives it an id.
func (r Repository) Locate() (Target, error) {
	if isURL(r.URL) {
		return r.locateRemote()
	}
	return r.locateLocal()
}

func (r Repository) locateRemote() (Target, error) {
	parsed, err := weburl.Parse(r.URL)
	if err != nil {
		return Target{}, fmt.Errorf("a repository's URL is invalid: %w", err)
	}
	if !strings.HasPrefix(parsed.Scheme, "http") {
		// Only HTTP would send a password, so it is dropped from other URLs.
		if _, hasPassword := parsed.User.Password(); hasPassword {
			return Target{Repository: r.identify(redact.URL(r.URL))}, nil
		}
		return Target{Repository: r.identify(r.URL)}, nil
	}
	if parsed.RawQuery != "" || parsed.Fragment != "" {
		return Target{}, fmt.Errorf(
			"%s cannot be cloned with a query or a fragment; put a token in a credentials entry",
			weburl.Display(parsed))
	}
	login := parsed.User
	if login == nil {
		return Target{Repository: r.identify(r.URL)}, nil
	}
	parsed.User = nil
	return Target{Repository: r.identify(parsed.String()), Login: login}, nil
}

func (r Repository) locateLocal() (Target, error) {
	dir, err := resolveDirectory(r.URL)
	if err != nil {
		return Target{}, err
	}
	if isBareRepository(dir) {
		return Target{Repository: r.identify(dir)}, nil
	}
	if r.Branch != "" {
		return Target{}, fmt.Errorf("%s is a directory, whose files are read as they are, so it takes no branch; "+
			"use file://%s to read a branch", r.URL, dir)
	}
	return Target{Repository: r.identify(dir), Directory: dir}, nil
}

// identify returns the repository's id and name. address is its resolved URL or path, without a password.
func (r Repository) identify(address string) *pawlv1.Repository {
	withoutGitDir := strings.TrimSuffix(filepath.ToSlash(address), "/.git")
	defaultName := strings.TrimSuffix(path.Base(withoutGitDir), ".git")
	return &pawlv1.Repository{
		Id:     text.HashID(address, r.Branch),
		Name:   cmp.Or(r.Name, defaultName),
		Url:    address,
		Branch: r.Branch,
	}
}

// isURL tells a URL from a local path. An address of the form host:path is a local path only if that path exists.
func isURL(address string) bool {
	if strings.Contains(address, "://") {
		return true
	}
	return weburl.IsSCP(address) && !exists(address)
}

// resolveDirectory returns the absolute path of an existing directory, without symbolic links.
func resolveDirectory(name string) (string, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return "", fmt.Errorf("%s: no such directory", name)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file; name the directory that holds it", name)
	}
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func isBareRepository(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) &&
		exists(filepath.Join(dir, "objects")) &&
		exists(filepath.Join(dir, "refs"))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
