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

// links makes the addresses that messages point to. Each is empty where there is none.
type links struct{ settings *config.Config }

// commit takes a host that is not a configured forge to lay out its pages as most do.
func (l links) commit(repository *pawlv1.Repository, hash string) string {
	if project, isKnown := l.settings.ProjectAt(repository.GetUrl()); isKnown {
		pages := "/commit/"
		if project.Kind == config.GitLab {
			pages = "/-/commit/"
		}
		return strings.TrimSuffix(project.URL, "/") + "/" + project.Path + pages + hash
	}
	remote, err := weburl.Parse(repository.GetUrl())
	if err != nil {
		return ""
	}
	page := url.URL{Scheme: remote.Scheme, Host: remote.Host, Path: strings.TrimSuffix(strings.TrimSuffix(remote.Path, "/"), ".git")}
	if page.Scheme == "ssh" {
		page.Scheme = "https"
		page.Host = remote.Hostname()
	}
	return page.JoinPath("commit", hash).String()
}

func (l links) dashboard(path string, repository *pawlv1.Repository, query url.Values) string {
	if l.settings.Dashboard.URL == "" {
		return ""
	}
	if repository != nil {
		query.Set("repo", repository.GetName())
	}
	return strings.TrimSuffix(string(l.settings.Dashboard.URL)+path+"?"+query.Encode(), "?")
}

// releases is the release's page if there is just one, in however many clusters, and else a search.
func (l links) releases(repository *pawlv1.Repository, name string, reaches []*pawlv1.Reach) string {
	all := affected.Releases(reaches)
	isAnother := func(r *pawlv1.ReleaseRef) bool {
		return r.GetName() == "" || r.GetName() != all[0].GetName() || r.GetNamespace() != all[0].GetNamespace()
	}
	if len(all) > 0 && !slices.ContainsFunc(all, isAnother) {
		return l.dashboard("/releases/"+url.PathEscape(cmp.Or(all[0].GetNamespace(), "-"))+"/"+url.PathEscape(all[0].GetName()), repository, url.Values{})
	}
	// The dashboard knows charts and images, but not groups.
	if names := affected.Distinct(reaches, (*pawlv1.Reach).GetName); len(names) > 0 && !slices.Contains(names, name) {
		name = names[0]
	}
	return l.dashboard("/", repository, url.Values{"q": {name}})
}
