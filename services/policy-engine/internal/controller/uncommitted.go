package controller

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const maxListedPaths = 5

// fileDependentStates are the states of a pin that is moved, or kept from moving, by what its files say.
var fileDependentStates = []pawlv1.State{
	pawlv1.State_STATE_UPDATE,
	pawlv1.State_STATE_WAITING,
	pawlv1.State_STATE_HELD,
	pawlv1.State_STATE_BLOCKED,
}

// refusalForUncommitted says why nothing may be written in a checkout, or returns "". The round has decided on the last
// commit. If a person has edited a file that a decision depends on, the result would differ from what pawl plan showed.
// member is the name of the repository that the result is for, or "" for a fleet's root.
func refusalForUncommitted(inventory *pawlv1.Inventory, member string, result propose.Result) string {
	if len(inventory.GetUncommitted()) == 0 {
		return ""
	}
	dependsOnFiles := map[string]bool{}
	for _, decision := range result.Decisions {
		dependsOnFiles[decision.GetId()] = slices.Contains(fileDependentStates, decision.GetState())
	}
	isPrecondition := map[string]bool{}
	for _, file := range result.Change.GetPreconditions().GetFiles() {
		isPrecondition[repopath.Join(member, file.GetPath())] = true
	}
	var paths []string
	for _, file := range inventory.GetUncommitted() {
		affectsDecision := slices.ContainsFunc(file.GetPinIds(), func(id string) bool { return dependsOnFiles[id] })
		owner := repopath.Member(file.GetPath())
		changesPolicy := file.GetChangesPolicy() && (owner == "" || owner == member)
		if changesPolicy || isPrecondition[file.GetPath()] || affectsDecision {
			paths = append(paths, file.GetPath())
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("uncommitted edits in %s, which a decision depends on; commit or stash them, or use --no-commit",
		text.List(paths, maxListedPaths))
}
