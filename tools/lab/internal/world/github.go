package world

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	gitHubMaxBody        = 65_536
	gitHubMaxDescription = 140
	gitHubPageSize       = 30
)

// GitHub is a fake GitHub Enterprise Server. Its API lets Pawl merge in spite of the branch protection, as GitHub
// lets an administrator.
type GitHub struct {
	*FakeForge
	// LacksDrafts makes the repository one whose plan has no draft pull requests. Set it before Pawl starts.
	LacksDrafts bool

	app    gitHubApp
	suites []*checkSuite
	// removals has the last removal of each pull request from the merge queue.
	removals map[*pull]queueRemoval
}

var _ Forge = (*GitHub)(nil)

// NewGitHub starts a fake GitHub whose repository has files in one commit.
func NewGitHub(t T, files Files) *GitHub {
	t.Helper()
	g := &GitHub{FakeForge: newFakeForge("github"), removals: map[*pull]queueRemoval{}}
	const repo = " /api/v3/repos/" + ForgeProject
	routes := map[string]endpoint{
		"/":                                    notFound,
		"POST /api/graphql":                    g.runGraphQL,
		"GET" + repo:                           g.getRepository,
		"GET" + repo + "/pulls":                g.listPulls,
		"POST" + repo + "/pulls":               g.createPull,
		"GET" + repo + "/pulls/{number}":       g.pullEndpoint(g.getPull),
		"PATCH" + repo + "/pulls/{number}":     g.pullEndpoint(g.updatePull),
		"PUT" + repo + "/pulls/{number}/merge": g.pullEndpoint(g.mergePull),
		"POST" + repo + "/pulls/{number}/requested_reviewers": g.pullEndpoint(g.requestReviewers),
		"POST" + repo + "/issues/{number}/labels":             g.pullEndpoint(g.addLabels),
		"POST" + repo + "/statuses/{commit}":                  g.setStatus,
		"GET" + repo + "/commits/{commit}/status":             g.listStatuses,
		"GET" + repo + "/commits/{commit}/check-runs":         g.listCheckRuns,
	}
	maps.Copy(routes, g.discussionRoutes(repo))
	maps.Copy(routes, g.gateRoutes(repo))
	api := http.NewServeMux()
	for pattern, answer := range routes {
		api.Handle(pattern, g.handler(func(c apiCall) reply { return g.dispatch(c, answer) }))
	}
	api.Handle("GET"+repo+"/installation", g.handler(g.requireAppJWT(g.getInstallation)))
	accessTokens := "POST /api/v3/app/installations/" + strconv.Itoa(gitHubInstallation) + "/access_tokens"
	api.Handle(accessTokens, g.handler(g.requireAppJWT(g.createAppToken)))
	g.routeSourceProjects(api)
	g.serve(t, files, api, g.authorize)
	return g
}

// SetCheck implements Forge with a check run.
func (g *GitHub) SetCheck(number int, name string, state CheckState) {
	g.withPull(number, func(p *pull) error {
		g.recordStatus(status{Check: Check{State: state}, commit: p.Commit, name: name, isCI: true})
		return nil
	})
}

// dispatch calls an endpoint as GitHub's front end would: with authorization, a rate limit and ETags.
func (g *GitHub) dispatch(c apiCall, answer endpoint) reply {
	switch g.authorize(c.token(), c.Method != http.MethodGet) {
	case http.StatusUnauthorized:
		return messageReply(http.StatusUnauthorized, "Bad credentials")
	case http.StatusForbidden:
		return messageReply(http.StatusForbidden, "Resource not accessible by integration")
	}
	if g.Now().Before(g.rateLimitEnd) {
		c.replyHeader.Set("X-RateLimit-Remaining", "0")
		c.replyHeader.Set("X-RateLimit-Reset", strconv.FormatInt(g.rateLimitEnd.Unix()+1, 10))
		return messageReply(http.StatusForbidden, "API rate limit exceeded")
	}
	got := answer(c)
	c.replyHeader.Del("X-Next-Page") // only GitLab sends this header
	encoded, err := json.Marshal(got.body)
	if err == nil && c.Method == http.MethodGet && got.status == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(append(encoded, c.replyHeader.Get("Link")...)))
		c.replyHeader.Set("ETag", tag)
		if c.Header.Get("If-None-Match") == tag {
			c.replyHeader.Del("Link")
			return reply{status: http.StatusNotModified}
		}
	}

	return got
}

func validationFailed(why string) reply {
	return reply{http.StatusUnprocessableEntity, object{
		"message": "Validation Failed",
		"errors":  []object{{"code": "custom", "message": why}},
	}}
}

func isTooLong(body string) bool { return utf8.RuneCountInString(body) > gitHubMaxBody }

var bodyTooLong = validationFailed("body is too long (maximum is 65536 characters)")

func (g *GitHub) getRepository(apiCall) reply {
	return reply{http.StatusOK, object{
		"id":                 1,
		"default_branch":     "main",
		"has_issues":         !g.LacksIssues,
		"allow_squash_merge": true,
		"allow_merge_commit": true,
		"allow_rebase_merge": true,
	}}
}

func gitHubState(p *pull) string {
	if p.State == Open {
		return "open"
	}
	return "closed"
}

func (g *GitHub) pullJSON(p *pull) object {
	headRepo := object{"id": 1}
	if p.isFork {
		headRepo["id"] = 2
	}
	body := object{
		"number":           p.Number,
		"state":            gitHubState(p),
		"node_id":          nodeID(p),
		"draft":            p.IsDraft,
		"title":            p.Title,
		"body":             p.Body,
		"html_url":         fmt.Sprintf("%s/%s/pull/%d", g.URL, ForgeProject, p.Number),
		"head":             object{"ref": p.Head, "sha": p.Commit, "repo": headRepo},
		"base":             object{"ref": p.base, "repo": object{"id": 1}},
		"merged_at":        nil,
		"merge_commit_sha": cmp.Or(p.mergeCommit, fmt.Sprintf("%040d", p.Number)),
	}
	if p.State == Merged {
		body["merged_at"] = p.mergedAt.UTC().Format("2006-01-02T15:04:05Z")
	}
	return body
}

func (g *GitHub) listPulls(c apiCall) reply {
	state := cmp.Or(c.FormValue("state"), "open")
	sortsByUpdate := c.FormValue("sort") == "updated"
	found := g.filterPulls(sortsByUpdate, func(p *pull) bool {
		owner := path.Dir(ForgeProject)
		if p.isFork {
			owner = "stranger"
		}
		matchesState := state == "all" || state == gitHubState(p)
		return matchesState && c.matchesQuery("base", p.base) && c.matchesQuery("head", owner+":"+p.Head)
	})
	if sortsByUpdate && c.FormValue("direction") != "desc" {
		slices.Reverse(found)
	}
	return reply{http.StatusOK, paginate(c, gitHubPageSize, found, g.pullJSON)}
}

func (g *GitHub) createPull(c apiCall) reply {
	params := decodeBody[struct {
		Base, Head, Title, Body string
		Draft                   bool
	}](c)
	switch {
	case params.Draft && g.LacksDrafts:
		return messageReply(http.StatusUnprocessableEntity, draftsNotSupported)
	case g.tips[params.Base] == "" || g.tips[params.Head] == "" || params.Title == "":
		return validationFailed("base, head or title is invalid")
	case isTooLong(params.Body):
		return bodyTooLong
	case g.findOpenPull(params.Base, params.Head) != nil:
		return validationFailed("A pull request already exists for " + path.Dir(ForgeProject) + ":" + params.Head + ".")
	case g.hasAncestor(g.tips[params.Base], g.tips[params.Head]):
		return validationFailed("No commits between " + params.Base + " and " + params.Head)
	}
	p := g.addPull(params.Base, params.Head, params.Title, params.Body)
	p.IsDraft = params.Draft
	return reply{http.StatusCreated, g.pullJSON(p)}
}

func (g *GitHub) getPull(_ apiCall, p *pull) reply {
	body := g.pullJSON(p)
	checks := g.checks(p)
	state := "clean"
	switch {
	case p.State != Open || p.isUnrelated:
		return reply{http.StatusOK, body}
	case p.IsDraft:
		state = "draft"
	case g.conflicts(p):
		state = "dirty"
	case g.needsRebase(p):
		state = "behind"
	case slices.ContainsFunc(g.protection.Checks, func(name string) bool { return checks[name].State != Success }):
		state = "blocked"
	}
	body["mergeable"] = state != "dirty"
	body["mergeable_state"] = state
	return reply{http.StatusOK, body}
}

func (g *GitHub) updatePull(c apiCall, p *pull) reply {
	params := decodeBody[struct {
		Title, Body *string
		State       PullRequestState
	}](c)
	if params.Body != nil && isTooLong(*params.Body) {
		return bodyTooLong
	}
	setIfPresent(&p.Title, params.Title)
	setIfPresent(&p.Body, params.Body)
	if params.State == Closed && p.State == Open {
		p.State = Closed
	}
	return reply{http.StatusOK, g.pullJSON(p)}
}

func (g *GitHub) mergePull(c apiCall, p *pull) reply {
	params := decodeBody[struct {
		SHA    string
		Method MergeMethod `json:"merge_method"`
	}](c)
	if params.SHA != "" && params.SHA != p.Commit {
		return messageReply(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	if g.merge(p, cmp.Or(params.Method, ByMerge)) != nil {
		return messageReply(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	return reply{http.StatusOK, object{"merged": true, "sha": p.mergeCommit}}
}

func (g *GitHub) requestReviewers(c apiCall, p *pull) reply {
	params := decodeBody[struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}](c)
	for _, team := range params.Teams {
		params.Reviewers = append(params.Reviewers, path.Dir(ForgeProject)+"/"+team)
	}
	isUnknown := func(name string) bool { return name != ForgeReviewer && name != ForgeTeam }
	if slices.ContainsFunc(params.Reviewers, isUnknown) {
		return messageReply(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
	}
	p.Reviewers = appendMissing(p.Reviewers, params.Reviewers...)
	return reply{http.StatusCreated, g.pullJSON(p)}
}

func (*GitHub) addLabels(c apiCall, p *pull) reply {
	p.Labels = appendMissing(p.Labels, decodeBody[[]string](c)...)
	labelJSON := func(name string) object { return object{"name": name} }
	return reply{http.StatusOK, paginate(c, gitHubPageSize, p.Labels, labelJSON)}
}

func statusJSON(s *status) object {
	return object{"id": s.id, "context": s.name, "state": s.State, "description": s.Description}
}

func (g *GitHub) setStatus(c apiCall) reply {
	params := decodeBody[struct {
		Check
		Context string
	}](c)
	commit := c.PathValue("commit")
	switch {
	case !g.hasCommit(commit):
		return messageReply(http.StatusUnprocessableEntity, "No commit found for SHA: "+commit)
	case utf8.RuneCountInString(params.Description) > gitHubMaxDescription:
		return validationFailed("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(params.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 }):
		return validationFailed("description doesn't accept 4-byte Unicode")
	case !slices.Contains([]CheckState{Pending, Success, Failure, "error"}, params.State):
		return validationFailed("state is not included in the list")
	}
	recorded := g.recordStatus(status{Check: params.Check, commit: commit, name: params.Context})
	return reply{http.StatusCreated, statusJSON(recorded)}
}

func (g *GitHub) listStatuses(c apiCall) reply {
	found := filter(g.statuses, func(s *status) bool { return s.commit == c.PathValue("commit") && !s.isCI })
	page := paginate(c, gitHubPageSize, found, statusJSON)
	return reply{http.StatusOK, object{"total_count": len(found), "statuses": page}}
}

func checkRunJSON(run *status) object {
	if run.State == Pending {
		return object{"id": run.id, "name": run.name, "status": "in_progress", "conclusion": nil}
	}
	return object{"id": run.id, "name": run.name, "status": "completed", "conclusion": run.State}
}

func (g *GitHub) listCheckRuns(c apiCall) reply {
	found := filter(g.statuses, func(s *status) bool { return s.commit == c.PathValue("commit") && s.isCI })
	page := paginate(c, gitHubPageSize, found, checkRunJSON)
	return reply{http.StatusOK, object{"total_count": len(found), "check_runs": page}}
}
