package webhook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var errNoEvent = errors.New("the request does not say which event it is; check the webhook's kind")

// hubEvent is the part of a payload that GitHub and Gitea have in common.
type hubEvent struct {
	Action     string `json:"action"`
	Ref        string `json:"ref"`
	Repository struct {
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	Package         hubPackage `json:"package"`
	RegistryPackage hubPackage `json:"registry_package"`
}

type hubPackage struct {
	Name  string `json:"name"`
	Owner struct {
		Login string `json:"login"`
	} `json:"owner"`
	GitHubType   string `json:"package_type"`
	GiteaType    string `json:"type"`
	GiteaVersion string `json:"version"`
}

func (p hubPackage) path() string { return p.Owner.Login + "/" + p.Name }

func (f Fleet) readGitHub(d delivery) (selection, error) {
	e, err := decode[hubEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch d.header.Get("X-GitHub-Event") {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.pushed(e.Repository.FullName, e.Ref, e.Repository.DefaultBranch), nil
	case "pull_request", "pull_request_review", "status", "check_run", "check_suite", "workflow_run":
		return f.reviewed(e.Repository.FullName), nil
	case "package", "registry_package":
		if p := cmp.Or(e.Package, e.RegistryPackage); strings.EqualFold(p.GitHubType, "container") && (e.Action == "published" || e.Action == "updated") {
			return f.tagged(p.path()), nil
		}
	}
	return selection{}, nil
}

func (f Fleet) readGitea(d delivery) (selection, error) {
	e, err := decode[hubEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch cmp.Or(d.header.Get("X-Gitea-Event"), d.header.Get("X-Forgejo-Event")) {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.pushed(e.Repository.FullName, e.Ref, e.Repository.DefaultBranch), nil
	case "pull_request", "pull_request_approved", "pull_request_rejected", "status", "workflow_run":
		return f.reviewed(e.Repository.FullName), nil
	case "package":
		switch p := e.Package; {
		case e.Action != "created":
		case p.GiteaType == "container" && !isDigest(p.GiteaVersion):
			return f.tagged(p.path()), nil
		case p.GiteaType == "helm":
			return f.uploadedToGitea(p), nil
		}
	}
	return selection{}, nil
}

type gitLabEvent struct {
	ObjectKind string `json:"object_kind"`
	// EventName is all that some system hooks have.
	EventName string `json:"event_name"`
	Ref       string `json:"ref"`
	Project   struct {
		Path          string `json:"path_with_namespace"`
		DefaultBranch string `json:"default_branch"`
	} `json:"project"`
}

func (f Fleet) readGitLab(d delivery) (selection, error) {
	e, err := decode[gitLabEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch cmp.Or(e.ObjectKind, e.EventName) {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.pushed(e.Project.Path, e.Ref, e.Project.DefaultBranch), nil
	case "merge_request", "pipeline":
		return f.reviewed(e.Project.Path), nil
	}
	return selection{}, nil
}

func (f Fleet) pushed(project, ref, defaultBranch string) selection {
	name, isBranch := strings.CutPrefix(ref, "refs/heads/")
	return found(project+" "+ref, f.repositories(branch, func(r *pawlv1.Repository) bool {
		// If nobody says which branch is the default, it may be this one.
		return isBranch && isProject(r, project) && name == cmp.Or(r.GetBranch(), defaultBranch, name)
	}))
}

// reviewed is for whatever may have closed a pull request, or cleared it for merging.
func (f Fleet) reviewed(project string) selection {
	return found(project, f.repositories(pullRequests, func(r *pawlv1.Repository) bool { return isProject(r, project) }))
}

func isProject(repository *pawlv1.Repository, project string) bool {
	return project != "" && endsWith(strings.TrimSuffix(pathOf(repository.GetUrl()), ".git"), project)
}

// uploadedToGitea selects the index that Gitea keeps of an owner's charts.
func (f Fleet) uploadedToGitea(chart hubPackage) selection {
	isIndex := func(path string) bool { return endsWith(path, "api/packages/"+chart.Owner.Login+"/helm") }
	return found(chart.path(), f.sources(func(need *pawlv1.SourceNeed) bool {
		return slices.Contains(need.GetCharts(), chart.Name) && slices.ContainsFunc(f.paths(need.GetSource()), isIndex)
	}))
}
