package world

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// pawlLogin is the account of Pawl's token.
const pawlLogin = "pawl-bot"

// checkSuite is an app's suite of checks on a commit. Each workflow run has one.
type checkSuite struct {
	id                              int
	commit, app, status, conclusion string
}

// queueRemoval says why a commit has left the merge queue, and who took it out.
type queueRemoval struct{ commit, reason, actor string }

// gateRoutes has the endpoints that say what keeps a pull request from being merged.
func (g *GitHub) gateRoutes(repo string) map[string]endpoint {
	return map[string]endpoint{
		"GET" + repo + "/commits/{commit}/check-suites": g.listCheckSuites,
		"GET" + repo + "/branches/main":                 g.getMain,
		"GET" + repo + "/rules/branches/main":           g.listRules,
		"GET" + repo + "/git/matching-refs/{prefix...}": g.listQueueRefs,
	}
}

// SetWorkflow reports a workflow run without any check run on a pull request's commit. status and conclusion are
// GitHub's own words, as "in_progress" and "", or "completed" and "startup_failure".
func (g *GitHub) SetWorkflow(number int, status, conclusion string) {
	g.withPull(number, func(p *pull) error {
		g.suites = slices.DeleteFunc(g.suites, func(old *checkSuite) bool { return old.commit == p.Commit })
		g.suites = append(g.suites, &checkSuite{g.nextSequence(), p.Commit, "github-actions", status, conclusion})
		return nil
	})
}

// listCheckSuites also lists a suite that stays queued, as GitHub does for each app that may write checks.
func (g *GitHub) listCheckSuites(c apiCall) reply {
	found := filter(g.suites, func(suite *checkSuite) bool { return suite.commit == c.PathValue("commit") })
	found = append(found, &checkSuite{id: 1 << 30, app: "some-idle-app", status: "queued"})
	page := paginate(c, gitHubPageSize, found, func(suite *checkSuite) object {
		body := object{"id": suite.id, "app": object{"slug": suite.app}, "status": suite.status, "conclusion": nil}
		if suite.conclusion != "" {
			body["conclusion"] = suite.conclusion
		}
		return body
	})
	return reply{http.StatusOK, object{"total_count": len(found), "check_suites": page}}
}

func (g *GitHub) getMain(apiCall) reply {
	required := object{"enforcement_level": "off", "contexts": []string{}}
	if len(g.protection.Checks) > 0 && !g.protection.ByRuleset {
		required = object{"enforcement_level": "non_admins", "contexts": g.protection.Checks}
	}
	return reply{http.StatusOK, object{"name": "main", "protection": object{"required_status_checks": required}}}
}

func (g *GitHub) listRules(apiCall) reply {
	if !g.protection.ByRuleset {
		return reply{http.StatusOK, []object{}}
	}
	checks := []object{}
	for _, name := range g.protection.Checks {
		checks = append(checks, object{"context": name})
	}
	parameters := object{"required_status_checks": checks}
	return reply{http.StatusOK, []object{{"type": "required_status_checks", "parameters": parameters}}}
}

func (g *GitHub) listQueueRefs(c apiCall) reply {
	refs := []object{}
	for _, entry := range g.queue {
		name := fmt.Sprintf("heads/gh-readonly-queue/main/pr-%d-%s", entry.pull.Number, g.tips["main"])
		if strings.HasPrefix(name, c.PathValue("prefix")) {
			refs = append(refs, object{"ref": "refs/" + name, "object": object{"sha": entry.trial}})
		}
	}
	return reply{http.StatusOK, refs}
}

// Enqueue adds a pull request to the merge queue, as a person does.
func (g *GitHub) Enqueue(number int) { g.withPull(number, g.enqueue) }

// FailInQueue takes a pull request out of the merge queue, as a failed check does.
func (g *GitHub) FailInQueue(number int) {
	g.withPull(number, func(p *pull) error {
		g.removals[p] = queueRemoval{commit: p.Commit, reason: "failed_checks", actor: "github-merge-queue"}
		return g.dequeue(p)
	})
}

func graphQLData(data object) reply { return reply{http.StatusOK, object{"data": data}} }

func (g *GitHub) queryQueue(call graphQLCall) reply {
	if !g.protection.Queue || call.argument("branch") != "main" {
		return graphQLData(object{"repository": object{"mergeQueue": nil}})
	}
	nodes := []object{}
	for i, entry := range g.queue {
		nodes = append(nodes, object{
			"position":    i + 1,
			"headCommit":  object{"oid": entry.trial},
			"pullRequest": object{"number": entry.pull.Number, "headRefOid": entry.pull.Commit},
		})
	}
	return graphQLData(object{"repository": object{"mergeQueue": object{"entries": object{"nodes": nodes}}}})
}

func (g *GitHub) queryQueueState(call graphQLCall) reply {
	number, _ := strconv.Atoi(call.argument("number"))
	if number < 1 || number > len(g.pulls) {
		return graphQLError("Could not resolve to a PullRequest with the number of " + call.argument("number"))
	}
	p := g.pulls[number-1]
	events := []object{}
	if removal := g.removals[p]; removal.commit == p.Commit {
		events = append(events, object{
			"__typename": "RemovedFromMergeQueueEvent",
			"reason":     removal.reason,
			"actor":      object{"login": removal.actor},
		})
	}
	return graphQLData(object{
		"viewer": object{"login": pawlLogin},
		"repository": object{"pullRequest": object{
			"isMergeQueueEnabled": g.protection.Queue,
			"isInMergeQueue":      g.isQueued(p),
			"reviewDecision":      nil,
			"timelineItems":       object{"nodes": events},
		}},
	})
}

func (g *GitHub) findNode(id string) *pull {
	if i := slices.IndexFunc(g.pulls, func(p *pull) bool { return nodeID(p) == id }); i >= 0 {
		return g.pulls[i]
	}
	return nil
}

func (g *GitHub) enqueuePull(call graphQLCall) reply {
	p := g.findNode(call.argument("pullRequestId"))
	if p == nil || !g.protection.Queue || g.isQueued(p) || call.argument("expectedHeadOid") != p.Commit {
		return graphQLError("Pull request cannot be added to the queue")
	}
	checks := g.checks(p)
	if slices.ContainsFunc(g.protection.Checks, func(name string) bool { return checks[name].State != Success }) {
		return graphQLError("Pull request has required status checks that have not succeeded")
	}
	if err := g.enqueue(p); err != nil {
		return graphQLError("Pull request has merge conflicts")
	}
	return graphQLData(object{"enqueuePullRequest": object{"clientMutationId": nil}})
}

func (g *GitHub) dequeuePull(call graphQLCall) reply {
	p := g.findNode(call.argument("id"))
	if p == nil || g.dequeue(p) != nil {
		return graphQLError("Pull request is not in the queue")
	}
	g.removals[p] = queueRemoval{commit: p.Commit, reason: "manual", actor: pawlLogin}
	return graphQLData(object{"dequeuePullRequest": object{"clientMutationId": nil}})
}
