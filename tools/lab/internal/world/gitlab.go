package world

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	gitLabMaxBody              = 1_048_576
	gitLabMaxTitle             = 255
	gitLabMaxStatusDescription = 255
	gitLabPageSize             = 20
)

// gitLabUsers are the users with the ids 1 and 2. The second user is the only member of ForgeTeam.
var gitLabUsers = []string{ForgeReviewer, "bob"}

// GitLab is a fake GitLab. Its project makes merge commits, or fast-forwards once main is protected with UpToDate.
type GitLab struct {
	*FakeForge
	pipelines []pipeline
	// heads has the pipeline by which each merge request is judged.
	heads map[*pull]pipeline
}

var _ Forge = (*GitLab)(nil)

// NewGitLab starts a fake GitLab whose repository has files in one commit.
func NewGitLab(t T, files Files) *GitLab {
	t.Helper()
	g := &GitLab{FakeForge: newFakeForge("gitlab"), heads: map[*pull]pipeline{}}
	project := " /api/v4/projects/" + url.PathEscape(ForgeProject)
	request := project + "/merge_requests/{number}"
	routes := map[string]endpoint{
		"/":                 notFound,
		"GET /api/v4/users": g.listUsers,
		"GET /api/v4/groups/" + url.PathEscape(ForgeTeam) + "/members": g.listMembers,
		"GET" + project:                                           g.getProject,
		"GET" + project + "/merge_requests":                       g.listPulls,
		"POST" + project + "/merge_requests":                      g.createPull,
		"GET" + request:                                           g.pullEndpoint(g.getPull),
		"PUT" + request:                                           g.pullEndpoint(g.updatePull),
		"PUT" + request + "/merge":                                g.pullEndpoint(g.mergePull),
		"GET" + request + "/pipelines":                            g.pullEndpoint(g.listPipelines),
		"POST" + project + "/statuses/{commit}":                   g.setStatus,
		"GET" + project + "/repository/commits/{commit}/statuses": g.listStatuses,
	}
	maps.Copy(routes, g.discussionRoutes(project))
	maps.Copy(routes, g.trainRoutes(project))
	api := http.NewServeMux()
	for pattern, answer := range routes {
		api.Handle(pattern, g.handler(func(c apiCall) reply { return g.dispatch(c, answer) }))
	}
	g.routeSourceProjects(api)
	g.serve(t, files, api, g.authorize)
	return g
}

// authorize is GitLab's authorizer. It accepts only Pawl's token, for reading and for writing.
func (g *GitLab) authorize(token string, _ bool) int {
	if token != g.Token {
		return http.StatusUnauthorized
	}
	return http.StatusOK
}

// dispatch calls an endpoint as GitLab's front end would: with authentication and a rate limit.
func (g *GitLab) dispatch(c apiCall, answer endpoint) reply {
	if c.token() != g.Token {
		return messageReply(http.StatusUnauthorized, "401 Unauthorized")
	}
	if wait := g.rateLimitEnd.Sub(g.Now()); wait > 0 {
		c.replyHeader.Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
		return messageReply(http.StatusTooManyRequests, "Retry later")
	}
	return answer(c)
}

func userJSON(name string) object {
	return object{"id": slices.Index(gitLabUsers, name) + 1, "username": name}
}

func (*GitLab) listUsers(c apiCall) reply {
	found := filter(gitLabUsers, func(name string) bool { return c.matchesQuery("username", name) })
	return reply{http.StatusOK, paginate(c, gitLabPageSize, found, userJSON)}
}

func (*GitLab) listMembers(c apiCall) reply {
	return reply{http.StatusOK, paginate(c, gitLabPageSize, gitLabUsers[1:], userJSON)}
}

func (g *GitLab) getProject(apiCall) reply {
	project := object{"id": 1, "squash_option": "default_off", "default_branch": "main"}
	project["merge_trains_enabled"] = g.protection.Queue
	project["issues_access_level"] = "enabled"
	if g.LacksIssues {
		project["issues_access_level"] = "disabled"
	}
	return reply{http.StatusOK, project}
}

func gitLabState(p *pull) string {
	if p.State == Open {
		return "opened"
	}
	return string(p.State)
}

func (g *GitLab) pullJSON(p *pull) object {
	reviewers := []object{}
	for _, name := range p.Reviewers {
		reviewers = append(reviewers, userJSON(name))
	}
	body := object{
		"id":                1000 + p.Number,
		"iid":               p.Number,
		"state":             gitLabState(p),
		"title":             p.Title,
		"draft":             p.IsDraft,
		"description":       p.Body,
		"reviewers":         reviewers,
		"web_url":           fmt.Sprintf("%s/%s/-/merge_requests/%d", g.URL, ForgeProject, p.Number),
		"source_branch":     p.Head,
		"sha":               p.Commit,
		"target_branch":     p.base,
		"source_project_id": 1,
		"target_project_id": 1,
	}
	if p.isFork {
		body["source_project_id"] = 2
	}
	if p.State == Merged {
		body["merged_at"] = p.mergedAt
	}
	switch p.method {
	case ByMerge:
		body["merge_commit_sha"] = p.mergeCommit
	case BySquash:
		body["squash_commit_sha"] = p.mergeCommit
	case ByRebase:
		// GitLab rebases the branch itself, and then fast-forwards.
		body["sha"] = p.mergeCommit
	}
	return body
}

func (g *GitLab) listPulls(c apiCall) reply {
	found := g.filterPulls(c.FormValue("order_by") == "updated_at", func(p *pull) bool {
		matchesState := c.matchesQuery("state", "all") || c.matchesQuery("state", gitLabState(p))
		return matchesState && c.matchesQuery("target_branch", p.base) && c.matchesQuery("source_branch", p.Head)
	})
	return reply{http.StatusOK, paginate(c, gitLabPageSize, found, g.pullJSON)}
}

// gitLabDraftPrefix matches the start of a title that makes a merge request a draft.
var gitLabDraftPrefix = regexp.MustCompile(`^(?i:Draft:|\[Draft\]|\(Draft\)) *`)

var quickActions = regexp.MustCompile(`(?m)^/(close|merge)$\n?`)

// runQuickActions carries out the /close and /merge lines in a text, and returns the text without them.
// Like GitLab, it silently drops an action that cannot be carried out.
func (g *GitLab) runQuickActions(p *pull, text string) string {
	for _, action := range quickActions.FindAllStringSubmatch(text, -1) {
		if action[1] == "merge" {
			_ = g.merge(p, ByMerge)
		} else {
			_ = g.transition(p, Open, Closed)
		}
	}
	return strings.TrimRight(quickActions.ReplaceAllString(text, ""), " \t\r\n")
}

var descriptionTooLong = reply{
	status: http.StatusBadRequest,
	body:   object{"message": object{"description": []string{"is too long"}}},
}

func (g *GitLab) createPull(c apiCall) reply {
	params := decodeBody[struct {
		Title, Description string
		Base               string `json:"target_branch"`
		Head               string `json:"source_branch"`
	}](c)
	branchesExist := g.tips[params.Base] != "" && g.tips[params.Head] != ""
	isTitleValid := params.Title != "" && utf8.RuneCountInString(params.Title) <= gitLabMaxTitle
	other := g.findOpenPull(params.Base, params.Head)
	switch {
	case !branchesExist || !isTitleValid:
		return messageReply(http.StatusBadRequest, "source_branch, target_branch or title is invalid")
	case utf8.RuneCountInString(params.Description) > gitLabMaxBody:
		return descriptionTooLong
	case other != nil:
		message := fmt.Sprint("Another open merge request already exists for this source branch: !", other.Number)
		return reply{http.StatusConflict, object{"message": []string{message}}}
	}
	p := g.addPull(params.Base, params.Head, params.Title, "")
	p.IsDraft = gitLabDraftPrefix.MatchString(p.Title)
	p.Body = g.runQuickActions(p, params.Description)
	return reply{http.StatusCreated, g.pullJSON(p)}
}

func (g *GitLab) mergeStatus(p *pull) string {
	switch {
	case p.State != Open || p.isUnrelated:
		return "not_open"
	case p.IsDraft:
		return "draft_status"
	case len(g.protection.Checks) > 0 && g.headState(p) == Pending:
		return "ci_still_running"
	case len(g.protection.Checks) > 0 && g.headState(p) != Success:
		return "ci_must_pass"
	case g.needsRebase(p):
		return "need_rebase"
	case g.conflicts(p):
		return "conflict"
	}
	return "mergeable"
}

func (g *GitLab) getPull(_ apiCall, p *pull) reply {
	body := g.pullJSON(p)
	body["detailed_merge_status"] = g.mergeStatus(p)
	body["merge_when_pipeline_succeeds"] = g.isQueued(p)
	if head, exists := g.heads[p]; exists {
		body["head_pipeline"] = g.pipelineJSON(head)
	}
	return reply{http.StatusOK, body}
}

func (g *GitLab) updatePull(c apiCall, p *pull) reply {
	params := decodeBody[struct {
		Title, Description *string
		Event              string `json:"state_event"`
		Labels             string `json:"add_labels"`
		Reviewers          []int  `json:"reviewer_ids"`
	}](c)
	if params.Description != nil {
		if utf8.RuneCountInString(*params.Description) > gitLabMaxBody {
			return descriptionTooLong
		}
		p.Body = g.runQuickActions(p, *params.Description)
	}
	setIfPresent(&p.Title, params.Title)
	p.IsDraft = gitLabDraftPrefix.MatchString(p.Title)
	if params.Labels != "" {
		p.Labels = appendMissing(p.Labels, strings.Split(params.Labels, ",")...)
	}
	if params.Reviewers != nil {
		p.Reviewers = filter(gitLabUsers, func(name string) bool {
			return slices.Contains(params.Reviewers, slices.Index(gitLabUsers, name)+1)
		})
	}
	if params.Event == "close" && p.State == Open {
		p.State = Closed
	}
	return reply{http.StatusOK, g.pullJSON(p)}
}

func (g *GitLab) mergePull(c apiCall, p *pull) reply {
	params := decodeBody[struct {
		SHA    string
		Squash bool
	}](c)
	method := ByMerge
	if params.Squash {
		method = BySquash
	} else if g.protection.UpToDate {
		method = ByRebase
	}
	if g.mergeStatus(p) != "mergeable" {
		return messageReply(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	}
	if params.SHA != "" && params.SHA != p.Commit {
		return messageReply(http.StatusConflict, "SHA does not match HEAD of source branch: "+p.Commit)
	}
	if err := g.merge(p, method); err != nil {
		return messageReply(http.StatusUnprocessableEntity, "Branch cannot be merged")
	}
	return reply{http.StatusOK, g.pullJSON(p)}
}
