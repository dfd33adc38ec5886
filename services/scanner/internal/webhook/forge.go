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
	// Run has the repository in Forgejo's events about a run of its Actions.
	Run struct {
		Repository struct {
			FullName string `json:"full_name"`
		} `json:"repository"`
	} `json:"run"`
	Package         hubPackage `json:"package"`
	RegistryPackage hubPackage `json:"registry_package"`
}

// hubPackage is a package in the registry of GitHub or Gitea.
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
	e, err := decodePayload[hubEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch d.header.Get("X-GitHub-Event") {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.selectPushedBranch(e.Repository.FullName, e.Ref, e.Repository.DefaultBranch), nil
	case "pull_request", "pull_request_review", "merge_group", "status", "check_run", "check_suite", "workflow_run":
		return f.selectPullRequests(e.Repository.FullName), nil
	case "package", "registry_package":
		published := cmp.Or(e.Package, e.RegistryPackage)
		isPush := e.Action == "published" || e.Action == "updated"
		if isPush && strings.EqualFold(published.GitHubType, "container") {
			return f.selectRegistryPath(published.path()), nil
		}
	}
	return selection{}, nil
}

func (f Fleet) readGitea(d delivery) (selection, error) {
	e, err := decodePayload[hubEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch cmp.Or(d.header.Get("X-Gitea-Event"), d.header.Get("X-Forgejo-Event")) {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.selectPushedBranch(e.Repository.FullName, e.Ref, e.Repository.DefaultBranch), nil
	case "pull_request", "pull_request_approved", "pull_request_rejected", "status", "workflow_run":
		return f.selectPullRequests(e.Repository.FullName), nil
	case "action_run_success", "action_run_failure", "action_run_recover":
		return f.selectPullRequests(cmp.Or(e.Run.Repository.FullName, e.Repository.FullName)), nil
	case "package":
		if e.Action == "created" {
			return f.selectGiteaPackage(e.Package), nil
		}
	}
	return selection{}, nil
}

// selectGiteaPackage selects the sources that list a new package in Gitea's registry.
func (f Fleet) selectGiteaPackage(created hubPackage) selection {
	switch {
	case created.GiteaType == "container" && !isDigest(created.GiteaVersion):
		return f.selectRegistryPath(created.path())
	case created.GiteaType == "helm":
		return f.selectGiteaIndex(created)
	}
	return selection{}
}

type gitLabEvent struct {
	ObjectKind string `json:"object_kind"`
	// EventName takes the place of ObjectKind in some system hooks.
	EventName string `json:"event_name"`
	Ref       string `json:"ref"`
	Project   struct {
		Path          string `json:"path_with_namespace"`
		DefaultBranch string `json:"default_branch"`
	} `json:"project"`
}

func (f Fleet) readGitLab(d delivery) (selection, error) {
	e, err := decodePayload[gitLabEvent](d)
	if err != nil {
		return selection{}, err
	}
	switch cmp.Or(e.ObjectKind, e.EventName) {
	case "":
		return selection{}, errNoEvent
	case "push":
		return f.selectPushedBranch(e.Project.Path, e.Ref, e.Project.DefaultBranch), nil
	case "merge_request", "pipeline":
		return f.selectPullRequests(e.Project.Path), nil
	}
	return selection{}, nil
}

// selectPushedBranch selects the repositories that follow the branch that was pushed to.
func (f Fleet) selectPushedBranch(project, ref, defaultBranch string) selection {
	pushed, isBranch := strings.CutPrefix(ref, "refs/heads/")
	subjects := f.repositorySubjects(topicBranch, func(repository *pawlv1.Repository) bool {
		// If neither the configuration nor the payload names the branch to follow, it may be the pushed branch.
		followed := cmp.Or(repository.GetBranch(), defaultBranch, pushed)
		return isBranch && isProject(repository, project) && pushed == followed
	})
	return selectOrUnknown(project+" "+ref, subjects)
}

// selectPullRequests selects a project's repositories after an event that may have closed a pull request, or
// allowed a pull request to be merged.
func (f Fleet) selectPullRequests(project string) selection {
	subjects := f.repositorySubjects(topicPullRequests, func(repository *pawlv1.Repository) bool {
		return isProject(repository, project)
	})
	return selectOrUnknown(project, subjects)
}

// isProject reports whether a repository is the forge's project with that path, such as "platform/fleet".
func isProject(repository *pawlv1.Repository, project string) bool {
	return project != "" && hasPathSuffix(strings.TrimSuffix(pathOf(repository.GetUrl()), ".git"), project)
}

// selectGiteaIndex selects the Helm index that Gitea keeps of an owner's charts, if the chart is used.
func (f Fleet) selectGiteaIndex(chart hubPackage) selection {
	isIndex := func(path string) bool { return hasPathSuffix(path, "api/packages/"+chart.Owner.Login+"/helm") }
	return selectOrUnknown(chart.path(), f.sourceSubjects(func(need *pawlv1.SourceNeed) bool {
		return slices.Contains(need.GetCharts(), chart.Name) &&
			slices.ContainsFunc(f.sourcePaths(need.GetSource()), isIndex)
	}))
}
