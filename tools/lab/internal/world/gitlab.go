package world

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const gitLabMaxBody = 1_048_576

// gitLabUsers have the ids 1 and 2. The second is all of ForgeTeam.
var gitLabUsers = []string{ForgeReviewer, "bob"}

// GitLab is a stand-in. Its project makes merge commits, or fast-forwards once main is protected with UpToDate.
type GitLab struct {
	*StandIn
	pipelines []pipeline
}

var _ Forge = (*GitLab)(nil)

// NewGitLab returns one whose repository has one commit.
func NewGitLab(t T, files Files) *GitLab {
	t.Helper()
	g := &GitLab{StandIn: newStandIn("gitlab")}
	project := " /api/v4/projects/" + url.PathEscape(ForgeProject)
	request := project + "/merge_requests/{number}"
	api := http.NewServeMux()
	for pattern, answer := range map[string]func(call) reply{
		"/":                 notFound,
		"GET /api/v4/users": g.users,
		"GET /api/v4/groups/" + url.PathEscape(ForgeTeam) + "/members": g.members,
		"GET" + project:                                           g.settings,
		"GET" + project + "/merge_requests":                       g.list,
		"POST" + project + "/merge_requests":                      g.open,
		"GET" + request:                                           g.onPull(g.get),
		"PUT" + request:                                           g.onPull(g.edit),
		"PUT" + request + "/merge":                                g.onPull(g.accept),
		"POST" + request + "/notes":                               g.onPull(g.comment),
		"GET" + request + "/pipelines":                            g.onPull(g.listPipelines),
		"POST" + project + "/statuses/{commit}":                   g.setStatus,
		"GET" + project + "/repository/commits/{commit}/statuses": g.listStatuses,
	} {
		api.Handle(pattern, g.handler(func(c call) reply { return g.meter(c, answer) }))
	}
	g.serve(t, files, api, func(token string, _ bool) int {
		if token != g.Token {
			return http.StatusUnauthorized
		}
		return http.StatusOK
	})
	return g
}

func (g *GitLab) meter(c call, answer func(call) reply) reply {
	if c.token() != g.Token {
		return say(http.StatusUnauthorized, "401 Unauthorized")
	}
	if wait := g.limitEnd.Sub(g.Now()); wait > 0 {
		c.header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
		return say(http.StatusTooManyRequests, "Retry later")
	}
	return answer(c)
}

func spellUser(name string) object {
	return object{"id": slices.Index(gitLabUsers, name) + 1, "username": name}
}

func (*GitLab) users(c call) reply {
	found := slices.DeleteFunc(slices.Clone(gitLabUsers), func(name string) bool { return !c.asks("username", name) })
	return reply{http.StatusOK, pageOf(c, 20, found, spellUser)}
}

func (*GitLab) members(c call) reply {
	return reply{http.StatusOK, pageOf(c, 20, gitLabUsers[1:], spellUser)}
}

func (*GitLab) settings(call) reply {
	return reply{http.StatusOK, object{"id": 1, "squash_option": "default_off"}}
}

func gitLabState(p *pull) string {
	if p.State == Open {
		return "opened"
	}
	return string(p.State)
}

func (g *GitLab) spell(p *pull) object {
	reviewers := []object{}
	for _, name := range p.Reviewers {
		reviewers = append(reviewers, spellUser(name))
	}
	spelled := object{
		"id": 1000 + p.Number, "iid": p.Number, "state": gitLabState(p), "title": p.Title, "description": p.Body, "reviewers": reviewers,
		"web_url":       fmt.Sprintf("%s/%s/-/merge_requests/%d", g.URL, ForgeProject, p.Number),
		"source_branch": p.Head, "sha": p.Commit, "target_branch": p.base, "source_project_id": 1, "target_project_id": 1,
	}
	if p.isFork {
		spelled["source_project_id"] = 2
	}
	if p.State == Merged {
		spelled["merged_at"] = p.mergedAt
	}
	switch p.method {
	case ByMerge:
		spelled["merge_commit_sha"] = p.mergeCommit
	case BySquash:
		spelled["squash_commit_sha"] = p.mergeCommit
	case ByRebase:
		// GitLab rebases the branch itself, and then fast-forwards.
		spelled["sha"] = p.mergeCommit
	}
	return spelled
}

func (g *GitLab) list(c call) reply {
	found := g.matching(c.FormValue("order_by") == "updated_at", func(p *pull) bool {
		return (c.asks("state", "all") || c.asks("state", gitLabState(p))) && c.asks("target_branch", p.base) && c.asks("source_branch", p.Head)
	})
	return reply{http.StatusOK, pageOf(c, 20, found, g.spell)}
}

var quickActions = regexp.MustCompile(`(?m)^/(close|merge)$\n?`)

// obey carries out the quick actions in a text, and returns the rest.
func (g *GitLab) obey(p *pull, text string) string {
	for _, action := range quickActions.FindAllStringSubmatch(text, -1) {
		if action[1] == "merge" {
			_ = g.merge(p, ByMerge) // one that cannot be done is dropped
		} else {
			_ = g.move(p, Open, Closed)
		}
	}
	return strings.TrimRight(quickActions.ReplaceAllString(text, ""), " \t\r\n")
}

var descriptionTooLong = reply{http.StatusBadRequest, object{"message": object{"description": []string{"is too long"}}}}

func (g *GitLab) open(c call) reply {
	given := form[struct {
		Title, Description string
		Base               string `json:"target_branch"`
		Head               string `json:"source_branch"`
	}](c)
	switch other := g.openFor(given.Base, given.Head); {
	case g.tips[given.Base] == "" || g.tips[given.Head] == "" || given.Title == "" || utf8.RuneCountInString(given.Title) > 255:
		return say(http.StatusBadRequest, "source_branch, target_branch or title is invalid")
	case utf8.RuneCountInString(given.Description) > gitLabMaxBody:
		return descriptionTooLong
	case other != nil:
		return reply{http.StatusConflict, object{"message": []string{fmt.Sprint("Another open merge request already exists for this source branch: !", other.Number)}}}
	}
	p := g.add(given.Base, given.Head, given.Title, "")
	p.Body = g.obey(p, given.Description)
	return reply{http.StatusCreated, g.spell(p)}
}

func (g *GitLab) mergeStatus(p *pull) string {
	switch {
	case p.State != Open || p.isFiller:
		return "not_open"
	case len(g.protection.Checks) > 0 && g.headState(p) == Pending:
		return "ci_still_running"
	case len(g.protection.Checks) > 0 && g.headState(p) != Success:
		return "ci_must_pass"
	case g.isTooOld(p):
		return "need_rebase"
	case g.conflicts(p):
		return "conflict"
	}
	return "mergeable"
}

func (g *GitLab) get(_ call, p *pull) reply {
	spelled := g.spell(p)
	spelled["detailed_merge_status"] = g.mergeStatus(p)
	return reply{http.StatusOK, spelled}
}

func (g *GitLab) edit(c call, p *pull) reply {
	given := form[struct {
		Title, Description *string
		Event              string `json:"state_event"`
		Labels             string `json:"add_labels"`
		Reviewers          []int  `json:"reviewer_ids"`
	}](c)
	if given.Description != nil {
		if utf8.RuneCountInString(*given.Description) > gitLabMaxBody {
			return descriptionTooLong
		}
		p.Body = g.obey(p, *given.Description)
	}
	update(&p.Title, given.Title)
	if given.Labels != "" {
		p.Labels = addNew(p.Labels, strings.Split(given.Labels, ",")...)
	}
	if given.Reviewers != nil {
		p.Reviewers = slices.DeleteFunc(slices.Clone(gitLabUsers), func(name string) bool {
			return !slices.Contains(given.Reviewers, slices.Index(gitLabUsers, name)+1)
		})
	}
	if given.Event == "close" && p.State == Open {
		p.State = Closed
	}
	return reply{http.StatusOK, g.spell(p)}
}

func (g *GitLab) accept(c call, p *pull) reply {
	given := form[struct {
		SHA    string
		Squash bool
	}](c)
	method := ByMerge
	if given.Squash {
		method = BySquash
	} else if g.protection.UpToDate {
		method = ByRebase
	}
	switch {
	case g.mergeStatus(p) != "mergeable":
		return say(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	case cmp.Or(given.SHA, p.Commit) != p.Commit:
		return say(http.StatusConflict, "SHA does not match HEAD of source branch: "+p.Commit)
	case g.merge(p, method) != nil:
		return say(http.StatusUnprocessableEntity, "Branch cannot be merged")
	}
	return reply{http.StatusOK, g.spell(p)}
}

func (g *GitLab) comment(c call, p *pull) reply {
	p.Comments = append(p.Comments, g.obey(p, form[struct{ Body string }](c).Body))
	return reply{http.StatusCreated, object{"id": g.next()}}
}
