package world

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// SourceProject is a repository beside the fleet, from which a chart or an image is built.
type SourceProject struct {
	// Path is OWNER/NAME. The owner is that of ForgeProject.
	Path      string
	IsPrivate bool
	// Releases has the oldest first.
	Releases []Release
}

// Release is a release of a SourceProject.
type Release struct{ Tag, Text string }

// SourceHost is a forge that can host a SourceProject.
type SourceHost interface {
	// AddSourceProject creates a project, and returns its web address.
	AddSourceProject(project SourceProject) string
}

// AddSourceProject implements SourceHost.
func (s *FakeForge) AddSourceProject(project SourceProject) string {
	s.withLock(func() error {
		if s.projects == nil {
			s.projects = map[string]*SourceProject{}
		}
		project.Releases = slices.Clone(project.Releases)
		slices.Reverse(project.Releases)
		s.projects[project.Path] = &project
		return nil
	})
	return s.URL + "/" + project.Path
}

// sourceEndpoints are the endpoints for the releases of source projects.
type sourceEndpoints struct {
	forge    *FakeForge
	pageSize int
	// textField is the name of the JSON field that has a release's text.
	textField string
	// authenticated checks the token of a call that has one, as for the fleet.
	authenticated func(apiCall, endpoint) reply
}

// handler passes the call's project to answer. To a call without a token, a private project does not exist.
func (e sourceEndpoints) handler(answer func(apiCall, *SourceProject) reply) http.Handler {
	return e.forge.handler(func(c apiCall) reply {
		project := e.forge.projects[strings.TrimPrefix(c.PathValue("owner")+"/"+c.PathValue("name"), "/")]
		switch {
		case project == nil, project.IsPrivate && c.token() == "":
			return notFound(c)
		case c.token() == "":
			return answer(c, project)
		}
		return e.authenticated(c, func(c apiCall) reply { return answer(c, project) })
	})
}

func (e sourceEndpoints) releaseJSON(release Release) object {
	return object{"tag_name": release.Tag, "name": release.Tag, e.textField: release.Text}
}

func (e sourceEndpoints) list(c apiCall, project *SourceProject) reply {
	return reply{http.StatusOK, paginate(c, e.pageSize, project.Releases, e.releaseJSON)}
}

func (e sourceEndpoints) get(c apiCall, project *SourceProject) reply {
	i := slices.IndexFunc(project.Releases, func(release Release) bool { return release.Tag == c.PathValue("tag") })
	if i < 0 {
		return notFound(c)
	}
	return reply{http.StatusOK, e.releaseJSON(project.Releases[i])}
}

func (g *GitHub) routeSourceProjects(api *http.ServeMux) {
	e := sourceEndpoints{forge: g.FakeForge, pageSize: gitHubPageSize, textField: "body", authenticated: g.dispatch}
	api.Handle("GET /api/v3/repos/{owner}/{name}/releases", e.handler(e.list))
	api.Handle("GET /api/v3/repos/{owner}/{name}/releases/tags/{tag}", e.handler(e.get))
}

func (g *GitLab) routeSourceProjects(api *http.ServeMux) {
	e := sourceEndpoints{
		forge: g.FakeForge, pageSize: gitLabPageSize, textField: "description", authenticated: g.dispatch,
	}
	api.Handle("GET /api/v4/projects/{name}/releases", e.handler(e.list))
	api.Handle("GET /api/v4/projects/{name}/releases/{tag}", e.handler(e.get))
}

// AddSourceProject implements SourceHost. Pawl's user may read the project and its releases.
func (g *Gitea) AddSourceProject(project SourceProject) string {
	g.t.Helper()
	g.mustCall(http.MethodPost, "orgs/"+path.Dir(project.Path)+"/repos", object{
		"name":           path.Base(project.Path),
		"private":        project.IsPrivate,
		"auto_init":      true,
		"default_branch": "main",
	})
	repository := "repos/" + project.Path
	g.mustCall(http.MethodPut, repository+"/collaborators/"+giteaBot, object{"permission": "read"})
	for _, release := range project.Releases {
		g.mustCall(http.MethodPost, repository+"/releases", object{
			"tag_name":         release.Tag,
			"name":             release.Tag,
			"body":             release.Text,
			"target_commitish": "main",
		})
	}
	return g.URL + "/" + project.Path
}

// RenderMarkdown returns the HTML that Gitea makes of a pull request's body.
func (g *Gitea) RenderMarkdown(markdown string) string {
	g.t.Helper()
	fields := object{"Text": markdown, "Mode": "comment", "Context": "/" + ForgeProject}
	return string(g.mustCall(http.MethodPost, "markdown", fields))
}

// PushImageFrom stores an image whose label names its source repository.
func (r *Registry) PushImageFrom(repository, tag, source string) {
	r.t.Helper()
	const form = `{"os":"linux","author":%q,"config":{"Labels":{"org.opencontainers.image.source":%q}}}`
	config := fmt.Sprintf(form, tag, source)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(config)))
	r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+digest, config)
	manifest := fmt.Sprintf(imageManifest, manifestType, digest, len(config))
	r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, manifest)
}
