package controller

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

// statesWithAStake are those of a pin that is moved, or kept from moving, by what its files say.
var statesWithAStake = []pawlv1.State{
	pawlv1.State_STATE_UPDATE, pawlv1.State_STATE_WAITING, pawlv1.State_STATE_HELD, pawlv1.State_STATE_BLOCKED,
}

// refusalForUncommitted says why nothing may be written in a checkout, or is "". The round has judged the last commit,
// so a person who has edited what it rests on would get a result other than the one that pawl plan showed.
func refusalForUncommitted(inventory *pawlv1.Inventory, result decide.Result) string {
	if len(inventory.GetUncommitted()) == 0 {
		return ""
	}
	hasStake := map[string]bool{}
	for _, decision := range result.Decisions {
		hasStake[decision.GetId()] = slices.Contains(statesWithAStake, decision.GetState())
	}
	isPrecondition := map[string]bool{}
	for _, file := range result.Change.GetPreconditions().GetFiles() {
		isPrecondition[file.GetPath()] = true
	}
	var paths []string
	for _, file := range inventory.GetUncommitted() {
		if file.GetChangesPolicy() || isPrecondition[file.GetPath()] ||
			slices.ContainsFunc(file.GetPinIds(), func(id string) bool { return hasStake[id] }) {
			paths = append(paths, file.GetPath())
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("uncommitted edits in %s, which a decision rests on; commit or stash them, or use --no-commit",
		text.List(paths, 5))
}
