package world

import (
	"fmt"
	"net/http"
	"strings"
)

// trainRoutes has the endpoints for merge trains, and for the trial merges that pipelines run on.
func (g *GitLab) trainRoutes(project string) map[string]endpoint {
	const cancel = "/merge_requests/{number}/cancel_merge_when_pipeline_succeeds"
	return map[string]endpoint{
		"GET" + project + "/repository/commits/{commit}":           g.getCommit,
		"GET" + project + "/merge_trains/main":                     g.listTrain,
		"POST" + project + "/merge_trains/merge_requests/{number}": g.pullEndpoint(g.joinTrain),
		"POST" + project + cancel:                                  g.pullEndpoint(g.leaveTrain),
	}
}

func (g *GitLab) getCommit(c apiCall) reply {
	parents, err := g.git("log", "-1", "--format=%P", c.PathValue("commit"))
	if err != nil {
		return messageReply(http.StatusNotFound, "404 Commit Not Found")
	}
	return reply{http.StatusOK, object{"id": c.PathValue("commit"), "parent_ids": strings.Fields(parents)}}
}

// trainPipeline returns the pipeline of a car. It starts one for a trial commit that is new.
func (g *GitLab) trainPipeline(car *queueEntry) pipeline {
	wanted := pipeline{
		commit: car.trial,
		tested: car.pull.Commit,
		ref:    fmt.Sprintf("refs/merge-requests/%d/train", car.pull.Number),
		source: mergeRequestEvent,
	}
	wanted.id = g.findOrStartPipeline(wanted)
	return wanted
}

func (g *GitLab) listTrain(c apiCall) reply {
	if !g.protection.Queue {
		return messageReply(http.StatusForbidden, "403 Forbidden")
	}
	return reply{http.StatusOK, paginate(c, gitLabPageSize, g.queue, func(car *queueEntry) object {
		return object{
			"merge_request": object{"iid": car.pull.Number},
			"pipeline":      g.pipelineJSON(g.trainPipeline(car)),
			"status":        "fresh",
		}
	})}
}

func (g *GitLab) joinTrain(c apiCall, p *pull) reply {
	if sha := decodeBody[struct{ SHA string }](c).SHA; sha != "" && sha != p.Commit {
		return messageReply(http.StatusConflict, "SHA does not match HEAD of source branch: "+p.Commit)
	}
	if !g.protection.Queue || g.isQueued(p) || g.mergeStatus(p) != "mergeable" || g.enqueue(p) != nil {
		return messageReply(http.StatusBadRequest, "Failed to merge")
	}
	return reply{http.StatusCreated, g.listTrain(c).body}
}

func (g *GitLab) leaveTrain(_ apiCall, p *pull) reply {
	if g.dequeue(p) != nil {
		return messageReply(http.StatusNotAcceptable, "Can't cancel the automatic merge")
	}
	return reply{http.StatusCreated, object{"status": "success"}}
}
