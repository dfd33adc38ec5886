package world

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const mergeRequestEvent = "merge_request_event"

type pipeline struct {
	id                  int
	commit, ref, source string
	// tested is the merge request's commit, if commit is a trial merge of it.
	tested string
}

var gitLabStates = map[CheckState]string{Pending: "pending", Success: "success", Failure: "failed"}

func mergeRequestRef(p *pull) string { return fmt.Sprintf("refs/merge-requests/%d/head", p.Number) }

// SetCheck implements Forge with a job in a merge request pipeline.
func (g *GitLab) SetCheck(number int, name string, state CheckState) {
	g.withPull(number, func(p *pull) error {
		id := g.findOrStartPipeline(pipeline{commit: p.Commit, ref: mergeRequestRef(p), source: mergeRequestEvent})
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
	return g.startPipeline(wanted)
}

// startPipeline adds a pipeline, and makes it the head pipeline of its merge request.
func (g *GitLab) startPipeline(fresh pipeline) int {
	fresh.id = g.nextSequence()
	g.pipelines = append(g.pipelines, fresh)
	for _, p := range g.pulls {
		if p.State == Open && fresh.belongsTo(p) {
			g.heads[p] = fresh
		}
	}
	return fresh.id
}

func (known pipeline) belongsTo(p *pull) bool {
	return known.ref == p.Head || strings.HasPrefix(known.ref, fmt.Sprintf("refs/merge-requests/%d/", p.Number))
}

// PipelineKind says what a GitLab pipeline runs on.
type PipelineKind string

// The kinds of pipeline.
const (
	BranchPipeline        PipelineKind = "branch"
	MergeRequestPipeline  PipelineKind = "merge request"
	MergedResultsPipeline PipelineKind = "merged results"
)

// RunPipeline starts a new pipeline for a merge request, with one job that passes.
func (g *GitLab) RunPipeline(number int, kind PipelineKind) {
	g.withPull(number, func(p *pull) (err error) {
		fresh := pipeline{commit: p.Commit, ref: mergeRequestRef(p), source: mergeRequestEvent}
		if kind == BranchPipeline {
			fresh.ref = p.Head
			fresh.source = "push"
		}
		if kind == MergedResultsPipeline {
			fresh.ref = fmt.Sprintf("refs/merge-requests/%d/merge", p.Number)
			fresh.tested = p.Commit
			fresh.commit, err = g.trialMerge(g.tips[p.base], p.Commit)
		}
		job := status{Check: Check{State: Success}, commit: fresh.commit, name: "build", isCI: true}
		job.pipeline = g.startPipeline(fresh)
		g.recordStatus(job)
		return err
	})
}

// MergeStatus returns a merge request's detailed_merge_status, such as "mergeable" or "ci_must_pass".
func (g *GitLab) MergeStatus(number int) (status string) {
	g.withPull(number, func(p *pull) error {
		status = g.mergeStatus(p)
		return nil
	})
	return status
}

// pipelinesOf returns a merge request's own pipelines and then those of its branch, each newest first.
func (g *GitLab) pipelinesOf(p *pull) []pipeline {
	found := filter(g.pipelines, func(known pipeline) bool { return known.belongsTo(p) })
	slices.Reverse(found)
	own := filter(found, func(known pipeline) bool { return known.source == mergeRequestEvent })
	return append(own, filter(found, func(known pipeline) bool { return known.source != mergeRequestEvent })...)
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

// headState returns the state of a merge request's head pipeline, or "" if that pipeline is not for its commit.
func (g *GitLab) headState(p *pull) CheckState {
	if head := g.heads[p]; head.commit == p.Commit || head.tested == p.Commit {
		return g.pipelineState(head)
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

func (g *GitLab) jobJSON(job *status) object {
	i := slices.IndexFunc(g.pipelines, func(known pipeline) bool { return known.id == job.pipeline })
	return object{
		"ref":         g.pipelines[i].ref,
		"id":          job.id,
		"name":        job.name,
		"status":      gitLabStates[job.State],
		"description": job.Description,
		"pipeline_id": job.pipeline,
	}
}

func (g *GitLab) listStatuses(c apiCall) reply {
	jobs := filter(g.statuses, func(job *status) bool { return job.commit == c.PathValue("commit") })
	return reply{http.StatusOK, paginate(c, gitLabPageSize, jobs, g.jobJSON)}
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
	return reply{http.StatusCreated, g.jobJSON(job)}
}
