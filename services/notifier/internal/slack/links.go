package slack

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// links builds the URLs that messages link to. Each method returns "" if there is no page to link to.
type links struct {
	settings *config.Config
}

// commitURL returns the web page of a commit. For a host that is not a configured forge, it assumes the common
// layout PROJECT/commit/HASH.
func (l links) commitURL(repository *pawlv1.Repository, hash string) string {
	if project, isKnown := l.settings.ProjectAt(repository.GetUrl()); isKnown {
		commitPath := "/commit/"
		if project.Kind == config.GitLab {
			commitPath = "/-/commit/"
		}
		return strings.TrimSuffix(project.URL, "/") + "/" + project.Path + commitPath + hash
	}
	remote, err := weburl.Parse(repository.GetUrl())
	if err != nil {
		return ""
	}
	page := url.URL{
		Scheme: remote.Scheme,
		Host:   remote.Host,
		Path:   strings.TrimSuffix(strings.TrimSuffix(remote.Path, "/"), ".git"),
	}
	if page.Scheme == "ssh" {
		page.Scheme = "https"
		page.Host = remote.Hostname()
	}
	return page.JoinPath("commit", hash).String()
}

// dashboardURL returns a page of the dashboard. If repository is not nil, it is added to query as a filter.
func (l links) dashboardURL(path string, repository *pawlv1.Repository, query url.Values) string {
	if l.settings.Dashboard.URL == "" {
		return ""
	}
	if repository != nil {
		query.Set("repo", repository.GetName())
	}
	return strings.TrimSuffix(string(l.settings.Dashboard.URL)+path+"?"+query.Encode(), "?")
}

// releasesURL returns the dashboard's page of a release, if groups holds only that release, in however many
// clusters. Otherwise it returns a search for the chart or image.
func (l links) releasesURL(repository *pawlv1.Repository, name string, groups []*pawlv1.Reach) string {
	if releases := affected.Releases(groups); isOneRelease(releases) {
		namespace := cmp.Or(releases[0].GetNamespace(), "-")
		path := "/releases/" + url.PathEscape(namespace) + "/" + url.PathEscape(releases[0].GetName())
		return l.dashboardURL(path, repository, url.Values{})
	}
	// name may be that of a policy's group, but the dashboard can search only for charts and images.
	if names := affected.Distinct(groups, (*pawlv1.Reach).GetName); len(names) > 0 && !slices.Contains(names, name) {
		name = names[0]
	}
	return l.dashboardURL("/", repository, url.Values{"q": {name}})
}

// isOneRelease reports whether there are releases, and all have the same namespace and the same known name.
func isOneRelease(releases []*pawlv1.ReleaseRef) bool {
	if len(releases) == 0 || releases[0].GetName() == "" {
		return false
	}
	first := releases[0]
	return !slices.ContainsFunc(releases, func(release *pawlv1.ReleaseRef) bool {
		return release.GetName() != first.GetName() || release.GetNamespace() != first.GetNamespace()
	})
}
