package config

import (
	"errors"
	"net/url"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// ReleaseNotesVariable is the environment variable that, if it is "false", turns the default of ReleaseNotes.Enabled
// off. It serves a single command, which may have no configuration file.
const ReleaseNotesVariable = "PAWL_RELEASE_NOTES"

// ReleaseNotes configures how the scanner reads release notes for pull requests.
type ReleaseNotes struct {
	Enabled bool                          `yaml:"enabled"`
	Private []strictyaml.At[PrivateNotes] `yaml:"private"`
}

// PrivateNotes lets the charts and images under one URL have their notes read from the private repositories under
// another URL.
type PrivateNotes struct {
	Source       string `yaml:"source"`
	Repositories string `yaml:"repositories"`
}

func (p PrivateNotes) validate() error {
	if source, err := url.Parse(p.Source); err != nil || source.Host == "" {
		return errors.New("private release notes need a source, such as oci://registry.example/acme")
	}
	if !isHTTPWithoutLogin(p.Repositories) {
		return errors.New("private release notes need their repositories, such as https://git.example/acme")
	}
	return nil
}

// AllowsPrivate reports whether a chart or an image from source may have its notes read from a private repository.
func (n ReleaseNotes) AllowsPrivate(source, repository string) bool {
	return slices.ContainsFunc(n.Private, func(entry strictyaml.At[PrivateNotes]) bool {
		return isUnder(source, entry.Value.Source) && isUnder(repository, entry.Value.Repositories)
	})
}

func isUnder(address, base string) bool {
	target, targetErr := weburl.Parse(address)
	root, rootErr := weburl.Parse(base)
	return targetErr == nil && rootErr == nil && weburl.Under(target, root)
}

// ReleaseForges returns the only forges that release notes are read from: the known forges, and then the large public
// forges without a token.
func (c *Config) ReleaseForges() []Forge {
	return append(c.knownForges(),
		Forge{URL: "https://github.com", Kind: GitHub},
		Forge{URL: "https://gitlab.com", Kind: GitLab},
		Forge{URL: "https://codeberg.org", Kind: Gitea},
	)
}

// PathOf returns the path of an address within the forge, or "" if the address is on another server.
func (f Forge) PathOf(address *url.URL) string { return f.projectPath(address) }
