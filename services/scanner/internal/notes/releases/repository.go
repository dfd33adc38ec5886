// Package releases reads the releases of a source repository through its forge's API.
//
// The repository's address comes from a chart or an image, and so from a stranger. Client.Find therefore accepts only
// known forges, and a Repository reads only what anybody may read, unless the configuration allows more for that
// chart or image.
package releases

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Release is one published release.
type Release struct {
	Tag  string
	Text string
	// Archives has the names of the attached files that may be packaged charts.
	Archives []string
}

// Repository reads one repository's releases for one chart or image. It is not safe for concurrent use.
type Repository struct {
	client  *Client
	project config.Project
	// api is the repository's URL in the API, after mirrors are applied.
	api        *url.URL
	isMirrored bool
	// mayBePrivate is true if the configuration lets the chart or image name this repository even if it is private.
	mayBePrivate bool
	// isConfirmedPublic is true once the forge has told this Repository that anybody may read it.
	isConfirmedPublic bool
	err               error
}

var (
	validPathPart = regexp.MustCompile(`^[\w.-]*\w[\w.-]*$`)
	// gitLabPages are the words that follow a project's path in GitLab's older addresses, which have no "/-/".
	gitLabPages = []string{"-", "tree", "blob", "raw"}
)

// Find returns the repository that an address points into. source is the address of the chart or image that gave the
// address. Find returns nil if the repository is not on a known forge, or if the network settings rule it out.
func (c *Client) Find(address, source string) *Repository {
	project, isKnown := c.projectAt(address)
	if !isKnown {
		return nil
	}
	r := c.open(project)
	if mirror := c.config.Mirrored(webAddress(project)); mirror != webAddress(project) && (r == nil || !r.isMirrored) {
		// A mirror of the repository means that the original is not to be contacted.
		project, isKnown = c.projectAt(mirror)
		if !isKnown {
			return nil
		}
		r = c.open(project)
	}
	if r == nil || !c.config.Network.AllowsSource(r.api) {
		return nil
	}
	r.mayBePrivate = c.config.ReleaseNotes.AllowsPrivate(source, r.Address())
	return r
}

func (c *Client) open(project config.Project) *Repository {
	root, err := forgeauth.API(project.Forge)
	if err != nil {
		return nil
	}
	original := root.String() + "/repos/" + project.Path
	if project.Kind == config.GitLab {
		original = root.String() + "/projects/" + url.PathEscape(project.Path)
	}
	mirrored := c.config.Mirrored(original)
	api, err := url.Parse(mirrored)
	if err != nil {
		return nil
	}
	return &Repository{client: c, project: project, api: api, isMirrored: mirrored != original}
}

// projectAt returns the project that has a page or a git URL.
func (c *Client) projectAt(address string) (config.Project, bool) {
	parsed, err := weburl.Parse(strings.TrimPrefix(strings.TrimSpace(address), "git+"))
	if err != nil {
		return config.Project{}, false
	}
	for _, spelling := range []*url.URL{parsed, usualSpelling(parsed)} {
		for _, forge := range c.config.ReleaseForges() {
			if projectPath := cutProjectPath(forge.Kind, forge.PathOf(spelling)); projectPath != "" {
				return config.Project{Forge: forge, Path: projectPath}, true
			}
		}
	}
	return config.Project{}, false
}

// usualSpelling returns an address with HTTPS and without "www.". For a site on GitHub Pages, it returns the
// repository that the site is built from.
func usualSpelling(address *url.URL) *url.URL {
	host := strings.TrimPrefix(strings.ToLower(address.Host), "www.")
	if owner, isSite := strings.CutSuffix(host, ".github.io"); isSite {
		return &url.URL{Scheme: "https", Host: "github.com", Path: "/" + owner + address.Path}
	}
	return &url.URL{Scheme: "https", Host: host, Path: address.Path}
}

// cutProjectPath returns the start of a page's path that names the project, or "" if the path names none.
func cutProjectPath(kind config.ForgeKind, pagePath string) string {
	const ownerAndName = 2
	parts := strings.Split(pagePath, "/")
	if len(parts) < ownerAndName {
		return ""
	}
	end := ownerAndName
	for kind == config.GitLab && end < len(parts) && !slices.Contains(gitLabPages, parts[end]) {
		end++
	}
	parts = parts[:end]
	parts[end-1] = strings.TrimSuffix(parts[end-1], ".git")
	if slices.ContainsFunc(parts, func(part string) bool { return !validPathPart.MatchString(part) }) {
		return ""
	}
	return strings.Join(parts, "/")
}

func webAddress(project config.Project) string {
	return strings.TrimRight(project.URL, "/") + "/" + project.Path
}

// Address returns the repository's web page.
func (r *Repository) Address() string { return webAddress(r.project) }

// Name returns the last part of the repository's path, in lower case.
func (r *Repository) Name() string { return strings.ToLower(path.Base(r.project.Path)) }

// ListLink returns the web page that lists the releases.
func (r *Repository) ListLink() string {
	if r.project.Kind == config.GitLab {
		return r.Address() + "/-/releases"
	}
	return r.Address() + "/releases"
}

// Link returns the web page of a release.
func (r *Repository) Link(tag string) string {
	if r.project.Kind == config.GitLab {
		return r.ListLink() + "/" + url.PathEscape(tag)
	}
	return r.ListLink() + "/tag/" + url.PathEscape(tag)
}

// Err returns the first error of a read. After an error, the Repository answers only from the cache.
func (r *Repository) Err() error { return r.err }
