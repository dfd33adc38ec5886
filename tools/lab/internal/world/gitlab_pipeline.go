package world

import (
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

func mergeRequestRef(p *pull) string { return fmt.Sprintf("refs/merge-requests/%d/head", p.Number) }

// SetCheck implements Forge with a job in a merge request pipeline.
func (g *GitLab) SetCheck(number int, name string, state CheckState) {
	g.withPull(number, func(p *pull) error {
		id := g.findOrStartPipeline(pipeline{commit: p.Commit, ref: mergeRequestRef(p), source: "merge_request_event"})
		g.recordStatus(status{Check: Check{State: state}, commit: p.Commit, name: name, isCI: true, pipeline: id})
		return nil
	})
}

// findOrStartPipeline returns the id of the newest pipeline that matches wanted, and starts a pipeline if none does.
// An empty ref and a zero id match any pipeline of the commit.
func (g *GitLab) findOrStartPipeline(wanted pipeline) int {
	for _, known := range slices.Backward(g.pipelines) {
		matchesRef := wanted.ref == "" || wanted.ref == known.ref
		matchesID := wanted.id == 0 || wanted.id == known.id
		if known.commit == wanted.commit && matchesRef && matchesID {
			return known.id
		}
	}
	wanted.id = g.nextSequence()
	g.pipelines = append(g.pipelines, wanted)
	return wanted.id
}

// pipelinesOf returns a merge request's pipelines, newest first.
func (g *GitLab) pipelinesOf(p *pull) []pipeline {
	found := filter(g.pipelines, func(known pipeline) bool {
		return known.ref == p.Head || known.ref == mergeRequestRef(p)
	})
	slices.Reverse(found)
	return found
}

// pipelineState returns Pending if any job is pending, or else Failure if any job has failed, or else Success.
func (g *GitLab) pipelineState(known pipeline) CheckState {
	for _, state := range []CheckState{Pending, Failure} {
		isJobInState := func(job *status) bool { return job.pipeline == known.id && job.State == state }
		if slices.ContainsFunc(g.statuses, isJobInState) {
			return state
		}
	}
	return Success
}

// headState returns the state of the newest pipeline on a merge request's head commit, or "" if there is none.
func (g *GitLab) headState(p *pull) CheckState {
	for _, known := range g.pipelinesOf(p) {
		if known.commit == p.Commit {
			return g.pipelineState(known)
		}
	}
	return ""
}

func (g *GitLab) listPipelines(c apiCall, p *pull) reply {
	return reply{http.StatusOK, paginate(c, gitLabPageSize, g.pipelinesOf(p), g.pipelineJSON)}
}

func (g *GitLab) pipelineJSON(known pipeline) object {
	return object{
		"id":     known.id,
		"sha":    known.commit,
		"ref":    known.ref,
		"source": known.source,
		"status": gitLabStates[g.pipelineState(known)],
	}
}

func jobJSON(job *status) object {
	return object{
		"id":          job.id,
		"name":        job.name,
		"status":      gitLabStates[job.State],
		"description": job.Description,
		"pipeline_id": job.pipeline,
	}
}

func (g *GitLab) listStatuses(c apiCall) reply {
	jobs := filter(g.statuses, func(job *status) bool { return job.commit == c.PathValue("commit") })
	return reply{http.StatusOK, paginate(c, gitLabPageSize, jobs, jobJSON)}
}

func (g *GitLab) setStatus(c apiCall) reply {
	params := decodeBody[struct {
		State, Name, Ref, Description string
		Pipeline                      int `json:"pipeline_id"`
	}](c)
	commit := c.PathValue("commit")
	states := map[string]CheckState{"pending": Pending, "success": Success, "failed": Failure, "canceled": Failure}
	state := states[params.State]
	switch {
	case !g.hasCommit(commit):
		return messageReply(http.StatusNotFound, "404 Commit Not Found")
	case state == "":
		return reply{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	case utf8.RuneCountInString(params.Description) > gitLabMaxStatusDescription:
		return descriptionTooLong
	}
	id := g.findOrStartPipeline(pipeline{id: params.Pipeline, commit: commit, ref: params.Ref, source: "external"})
	isWaiting := func(old *status) bool { return old.pipeline == id && old.name == params.Name && old.State == Pending }
	if state == Pending && slices.ContainsFunc(g.statuses, isWaiting) {
		return messageReply(http.StatusBadRequest, "Cannot transition status via :enqueue from :pending")
	}
	check := Check{State: state, Description: params.Description}
	job := g.recordStatus(status{Check: check, commit: commit, name: params.Name, pipeline: id})
	return reply{http.StatusCreated, jobJSON(job)}
}
