package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Repository is a repository as the user names it.
type Repository struct {
	// URL may also be the path of a bare repository or of a directory.
	URL    string `yaml:"url"`
	Branch string `yaml:"branch"`
	Name   string `yaml:"name"`
}

// UnmarshalText takes a URL alone.
func (r *Repository) UnmarshalText(text []byte) error {
	r.URL = string(text)
	return nil
}

// Target is a repository that has been located.
type Target struct {
	// Repository is what may be shown and stored.
	Repository *pawlv1.Repository
	// Directory is set for one that is read as it stands, rather than cloned.
	Directory string
	// Login is any user name and password that an HTTP URL held.
	Login *url.Userinfo
}

// IsSelectedBy reports whether selector is the repository's name, URL or id, or is empty and so means all.
func (t Target) IsSelectedBy(selector string) bool {
	return slices.Contains([]string{"", t.Repository.GetId(), t.Repository.GetName(), t.Repository.GetUrl()}, selector)
}

// Targets locates the configured repositories.
func (c *Config) Targets() ([]Target, error) {
	var targets []Target
	for _, entry := range c.Repositories {
		target, err := entry.Value.Locate()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(targets, func(t Target) bool { return t.Repository.GetId() == target.Repository.GetId() }) {
			return nil, fmt.Errorf("repository %s is named twice", target.Repository.GetUrl())
		}
		if slices.ContainsFunc(targets, func(t Target) bool { return t.Repository.GetName() == target.Repository.GetName() }) {
			target.Repository.Name += "@" + cmp.Or(entry.Value.Branch, target.Repository.GetId()[:6])
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// Locate tells a URL from a bare repository and a directory.
func (r Repository) Locate() (Target, error) {
	var target Target
	address := r.URL
	if isURL(address) {
		parsed, err := weburl.Parse(address)
		if err != nil {
			return target, fmt.Errorf("a repository's URL is invalid: %w", err)
		}
		isWeb := strings.HasPrefix(parsed.Scheme, "http")
		if isWeb && parsed.RawQuery+parsed.Fragment != "" {
			return target, fmt.Errorf(
				"%s cannot be cloned with a query or a fragment; put a token in a credentials entry",
				weburl.Display(parsed))
		}
		if _, hasPassword := parsed.User.Password(); hasPassword && !isWeb {
			// Only HTTP would send it.
			address = redact.URL(address)
		}
		if parsed.User != nil && isWeb {
			target.Login = parsed.User
			parsed.User = nil
			address = parsed.String()
		}
	} else {
		var err error
		address, err = localPath(address)
		if err != nil {
			return target, err
		}
		if !isBare(address) {
			target.Directory = address
		}
	}
	if target.Directory != "" && r.Branch != "" {
		return target, fmt.Errorf("%s is a directory and is read as it stands, so it takes no branch; use file://%s to read a branch", r.URL, address)
	}
	name := strings.TrimSuffix(path.Base(strings.TrimSuffix(filepath.ToSlash(address), "/.git")), ".git")
	target.Repository = &pawlv1.Repository{Id: text.HashID(address, r.Branch), Name: cmp.Or(r.Name, name), Url: address, Branch: r.Branch}
	return target, nil
}

func isURL(address string) bool {
	return strings.Contains(address, "://") || weburl.IsSCP(address) && !exists(address)
}

func localPath(name string) (string, error) {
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

func isBare(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "objects")) && exists(filepath.Join(dir, "refs"))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
