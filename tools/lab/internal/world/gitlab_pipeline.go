package world

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"
)

type pipeline struct {
	id                  int
	commit, ref, source string
}

var gitLabStates = map[CheckState]string{Pending: "pending", Success: "success", Failure: "failed"}

func requestRef(p *pull) string { return fmt.Sprintf("refs/merge-requests/%d/head", p.Number) }

// SetCheck implements Forge, with a job in a merge request pipeline.
func (g *GitLab) SetCheck(number int, name string, state CheckState) {
	g.actOn(number, func(p *pull) error {
		id := g.join(pipeline{commit: p.Commit, ref: requestRef(p), source: "merge_request_event"})
		g.report(status{Check: Check{State: state}, commit: p.Commit, name: name, isCI: true, pipeline: id})
		return nil
	})
}

// join returns the id of the newest pipeline that fits, and starts one if none does.
func (g *GitLab) join(wanted pipeline) int {
	for _, known := range slices.Backward(g.pipelines) {
		if known.commit == wanted.commit && known.ref == cmp.Or(wanted.ref, known.ref) && known.id == cmp.Or(wanted.id, known.id) {
			return known.id
		}
	}
	wanted.id = g.next()
	g.pipelines = append(g.pipelines, wanted)
	return wanted.id
}

// pipelinesOf returns the newest first.
func (g *GitLab) pipelinesOf(p *pull) []pipeline {
	found := slices.DeleteFunc(slices.Clone(g.pipelines), func(known pipeline) bool { return known.ref != p.Head && known.ref != requestRef(p) })
	slices.Reverse(found)
	return found
}

func (g *GitLab) stateOf(known pipeline) CheckState {
	for _, state := range []CheckState{Pending, Failure} {
		if len(g.statusesWhere(func(job *status) bool { return job.pipeline == known.id && job.State == state })) > 0 {
			return state
		}
	}
	return Success
}

// headState is that of the newest pipeline on a request's head, or "".
func (g *GitLab) headState(p *pull) CheckState {
	for _, known := range g.pipelinesOf(p) {
		if known.commit == p.Commit {
			return g.stateOf(known)
		}
	}
	return ""
}

func (g *GitLab) listPipelines(c call, p *pull) reply {
	return reply{http.StatusOK, pageOf(c, 20, g.pipelinesOf(p), func(known pipeline) object {
		return object{"id": known.id, "sha": known.commit, "ref": known.ref, "source": known.source, "status": gitLabStates[g.stateOf(known)]}
	})}
}

func spellJob(job *status) object {
	return object{"id": job.id, "name": job.name, "status": gitLabStates[job.State], "description": job.Description, "pipeline_id": job.pipeline}
}

func (g *GitLab) listStatuses(c call) reply {
	return reply{http.StatusOK, pageOf(c, 20, g.statusesWhere(func(job *status) bool { return job.commit == c.PathValue("commit") }), spellJob)}
}

func (g *GitLab) setStatus(c call) reply {
	given := form[struct {
		State, Name, Ref, Description string
		Pipeline                      int `json:"pipeline_id"`
	}](c)
	commit := c.PathValue("commit")
	state := map[string]CheckState{"pending": Pending, "success": Success, "failed": Failure, "canceled": Failure}[given.State]
	switch {
	case !g.hasCommit(commit):
		return say(http.StatusNotFound, "404 Commit Not Found")
	case state == "":
		return reply{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	case utf8.RuneCountInString(given.Description) > 255:
		return descriptionTooLong
	}
	id := g.join(pipeline{id: given.Pipeline, commit: commit, ref: given.Ref, source: "external"})
	isWaiting := func(old *status) bool { return old.pipeline == id && old.name == given.Name && old.State == Pending }
	if state == Pending && slices.ContainsFunc(g.statuses, isWaiting) {
		return say(http.StatusBadRequest, "Cannot transition status via :enqueue from :pending")
	}
	return reply{http.StatusCreated, spellJob(g.report(status{Check: Check{state, given.Description}, commit: commit, name: given.Name, pipeline: id}))}
}
