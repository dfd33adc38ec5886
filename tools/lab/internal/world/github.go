package world

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"unicode/utf8"
)

const gitHubMaxBody, gitHubMaxDescription = 65_536, 140

// GitHub is a stand-in for GitHub Enterprise Server. Its API lets Pawl merge past the protection, as it would an administrator.
type GitHub struct {
	*StandIn
	app   gitHubApp
	spent int
}

var _ Forge = (*GitHub)(nil)

// NewGitHub returns one whose repository has one commit.
func NewGitHub(t T, files Files) *GitHub {
	t.Helper()
	g := &GitHub{StandIn: newStandIn("github")}
	const repo = " /api/v3/repos/" + ForgeProject
	api := http.NewServeMux()
	for pattern, answer := range map[string]func(call) reply{
		"/":                                    notFound,
		"GET" + repo:                           g.settings,
		"GET" + repo + "/pulls":                g.list,
		"POST" + repo + "/pulls":               g.open,
		"GET" + repo + "/pulls/{number}":       g.onPull(g.get),
		"PATCH" + repo + "/pulls/{number}":     g.onPull(g.edit),
		"PUT" + repo + "/pulls/{number}/merge": g.onPull(g.accept),
		"POST" + repo + "/pulls/{number}/requested_reviewers": g.onPull(g.askReviewers),
		"POST" + repo + "/issues/{number}/labels":             g.onPull(g.label),
		"POST" + repo + "/issues/{number}/comments":           g.onPull(g.comment),
		"POST" + repo + "/statuses/{commit}":                  g.setStatus,
		"GET" + repo + "/commits/{commit}/status":             g.listStatuses,
		"GET" + repo + "/commits/{commit}/check-runs":         g.listRuns,
	} {
		api.Handle(pattern, g.handler(func(c call) reply { return g.meter(c, answer) }))
	}
	api.Handle("GET"+repo+"/installation", g.handler(g.asApp(g.installation)))
	api.Handle("POST /api/v3/app/installations/"+strconv.Itoa(gitHubInstallation)+"/access_tokens", g.handler(g.asApp(g.mint)))
	g.serve(t, files, api, g.mayUse)
	return g
}

// SetCheck implements Forge, with a check run.
func (g *GitHub) SetCheck(number int, name string, state CheckState) {
	g.actOn(number, func(p *pull) error {
		g.report(status{Check: Check{State: state}, commit: p.Commit, name: name, isCI: true})
		return nil
	})
}

// Spent returns how many calls have counted against the rate limit. A 304 does not.
func (g *GitHub) Spent() (calls int) {
	g.act(func() error { calls = g.spent; return nil })
	return calls
}

func (g *GitHub) meter(c call, answer func(call) reply) reply {
	switch g.mayUse(c.token(), c.Method != http.MethodGet) {
	case http.StatusUnauthorized:
		return say(http.StatusUnauthorized, "Bad credentials")
	case http.StatusForbidden:
		return say(http.StatusForbidden, "Resource not accessible by integration")
	}
	if g.Now().Before(g.limitEnd) {
		c.header.Set("X-RateLimit-Remaining", "0")
		c.header.Set("X-RateLimit-Reset", strconv.FormatInt(g.limitEnd.Unix()+1, 10))
		return say(http.StatusForbidden, "API rate limit exceeded")
	}
	got := answer(c)
	c.header.Del("X-Next-Page")
	if encoded, err := json.Marshal(got.body); err == nil && c.Method == http.MethodGet && got.status == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(append(encoded, c.header.Get("Link")...)))
		c.header.Set("ETag", tag)
		if c.Header.Get("If-None-Match") == tag {
			c.header.Del("Link")
			return reply{status: http.StatusNotModified}
		}
	}
	g.spent++
	return got
}

func invalid(why string) reply {
	return reply{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": why}}}}
}

func isTooLong(body string) bool { return utf8.RuneCountInString(body) > gitHubMaxBody }

var bodyTooLong = invalid("body is too long (maximum is 65536 characters)")

func (*GitHub) settings(call) reply {
	return reply{http.StatusOK, object{"id": 1, "allow_squash_merge": true, "allow_merge_commit": true, "allow_rebase_merge": true}}
}

func gitHubState(p *pull) string {
	if p.State == Open {
		return "open"
	}
	return "closed"
}

func (g *GitHub) spell(p *pull) object {
	from := object{"id": 1}
	if p.isFork {
		from["id"] = 2
	}
	spelled := object{
		"number": p.Number, "state": gitHubState(p), "title": p.Title, "body": p.Body, "html_url": fmt.Sprintf("%s/%s/pull/%d", g.URL, ForgeProject, p.Number),
		"head": object{"ref": p.Head, "sha": p.Commit, "repo": from}, "base": object{"ref": p.base, "repo": object{"id": 1}},
		"merged_at": nil, "merge_commit_sha": cmp.Or(p.mergeCommit, fmt.Sprintf("%040d", p.Number)),
	}
	if p.State == Merged {
		spelled["merged_at"] = p.mergedAt.UTC().Format("2006-01-02T15:04:05Z")
	}
	return spelled
}

func (g *GitHub) list(c call) reply {
	state := cmp.Or(c.FormValue("state"), "open")
	found := g.matching(c.FormValue("sort") == "updated", func(p *pull) bool {
		owner := path.Dir(ForgeProject)
		if p.isFork {
			owner = "stranger"
		}
		return (state == "all" || state == gitHubState(p)) && c.asks("base", p.base) && c.asks("head", owner+":"+p.Head)
	})
	if c.FormValue("sort") == "updated" && c.FormValue("direction") != "desc" {
		slices.Reverse(found)
	}
	return reply{http.StatusOK, pageOf(c, 30, found, g.spell)}
}

func (g *GitHub) open(c call) reply {
	given := form[struct{ Base, Head, Title, Body string }](c)
	switch {
	case g.tips[given.Base] == "" || g.tips[given.Head] == "" || given.Title == "":
		return invalid("base, head or title is invalid")
	case isTooLong(given.Body):
		return bodyTooLong
	case g.openFor(given.Base, given.Head) != nil:
		return invalid("A pull request already exists for " + path.Dir(ForgeProject) + ":" + given.Head + ".")
	case g.holds(g.tips[given.Base], g.tips[given.Head]):
		return invalid("No commits between " + given.Base + " and " + given.Head)
	}
	return reply{http.StatusCreated, g.spell(g.add(given.Base, given.Head, given.Title, given.Body))}
}

func (g *GitHub) get(_ call, p *pull) reply {
	spelled := g.spell(p)
	checks := g.checks(p)
	state := "clean"
	switch {
	case p.State != Open || p.isFiller:
		return reply{http.StatusOK, spelled}
	case g.conflicts(p):
		state = "dirty"
	case g.isTooOld(p):
		state = "behind"
	case slices.ContainsFunc(g.protection.Checks, func(name string) bool { return checks[name].State != Success }):
		state = "blocked"
	}
	spelled["mergeable"], spelled["mergeable_state"] = state != "dirty", state
	return reply{http.StatusOK, spelled}
}

func (g *GitHub) edit(c call, p *pull) reply {
	given := form[struct {
		Title, Body *string
		State       RequestState
	}](c)
	if given.Body != nil && isTooLong(*given.Body) {
		return bodyTooLong
	}
	update(&p.Title, given.Title)
	update(&p.Body, given.Body)
	if given.State == Closed && p.State == Open {
		p.State = Closed
	}
	return reply{http.StatusOK, g.spell(p)}
}

func (g *GitHub) accept(c call, p *pull) reply {
	given := form[struct {
		SHA    string
		Method MergeMethod `json:"merge_method"`
	}](c)
	if given.SHA != "" && given.SHA != p.Commit {
		return say(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	if g.merge(p, cmp.Or(given.Method, ByMerge)) != nil {
		return say(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	return reply{http.StatusOK, object{"merged": true, "sha": p.mergeCommit}}
}

func (g *GitHub) askReviewers(c call, p *pull) reply {
	given := form[struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}](c)
	for _, team := range given.Teams {
		given.Reviewers = append(given.Reviewers, path.Dir(ForgeProject)+"/"+team)
	}
	if slices.ContainsFunc(given.Reviewers, func(name string) bool { return name != ForgeReviewer && name != ForgeTeam }) {
		return say(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
	}
	p.Reviewers = addNew(p.Reviewers, given.Reviewers...)
	return reply{http.StatusCreated, g.spell(p)}
}

func (*GitHub) label(c call, p *pull) reply {
	p.Labels = addNew(p.Labels, form[[]string](c)...)
	return reply{http.StatusOK, pageOf(c, 30, p.Labels, func(name string) object { return object{"name": name} })}
}

func (g *GitHub) comment(c call, p *pull) reply {
	given := form[struct{ Body string }](c)
	if isTooLong(given.Body) {
		return bodyTooLong
	}
	p.Comments = append(p.Comments, given.Body)
	return reply{http.StatusCreated, object{"id": g.next(), "body": given.Body}}
}

func spellStatus(one *status) object {
	return object{"id": one.id, "context": one.name, "state": one.State, "description": one.Description}
}

func (g *GitHub) setStatus(c call) reply {
	given := form[struct {
		Check
		Context string
	}](c)
	switch {
	case !g.hasCommit(c.PathValue("commit")):
		return say(http.StatusUnprocessableEntity, "No commit found for SHA: "+c.PathValue("commit"))
	case utf8.RuneCountInString(given.Description) > gitHubMaxDescription:
		return invalid("description is too long (maximum is 140 characters)")
	case !slices.Contains([]CheckState{Pending, Success, Failure, "error"}, given.State):
		return invalid("state is not included in the list")
	}
	return reply{http.StatusCreated, spellStatus(g.report(status{Check: given.Check, commit: c.PathValue("commit"), name: given.Context}))}
}

func (g *GitHub) listStatuses(c call) reply {
	found := g.statusesWhere(func(one *status) bool { return one.commit == c.PathValue("commit") && !one.isCI })
	return reply{http.StatusOK, object{"total_count": len(found), "statuses": pageOf(c, 30, found, spellStatus)}}
}

func (g *GitHub) listRuns(c call) reply {
	found := g.statusesWhere(func(one *status) bool { return one.commit == c.PathValue("commit") && one.isCI })
	return reply{http.StatusOK, object{"total_count": len(found), "check_runs": pageOf(c, 30, found, func(run *status) object {
		if run.State == Pending {
			return object{"id": run.id, "name": run.name, "status": "in_progress", "conclusion": nil}
		}
		return object{"id": run.id, "name": run.name, "status": "completed", "conclusion": run.State}
	})}}
}
