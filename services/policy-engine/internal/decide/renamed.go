package decide

import (
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// movedHold is a suspension that holds a release which its scope does not name.
type movedHold struct {
	control *pawlv1.Control
	why     string
}

// followRenames finds what each suspended cluster or release may have become.
func (j *judge) followRenames() {
	j.movedHolds = map[renames.Object]movedHold{}
	var fleet []*pawlv1.ReleaseRef
	for _, control := range j.Controls {
		baseline := control.GetBaselines()[j.RepositoryID]
		if baseline == nil {
			continue
		}
		if fleet == nil {
			fleet = renames.Refs(j.Inventory)
		}
		for object, why := range renames.Follow(control.GetScope(), baseline, fleet) {
			j.movedHolds[object] = movedHold{control, why}
		}
	}
}

// movedSuspension describes the suspension that has followed a rename to a member, or returns "".
func (j *judge) movedSuspension(m *member) string {
	hold, isHeld := j.movedHolds[renames.Object{Cluster: m.GetCluster(), Namespace: m.GetNamespace(), Name: m.GetName()}]
	if !isHeld {
		return ""
	}
	scope := hold.control.GetScope()
	resume := strings.TrimSpace("pawl resume " + scope.GetRelease())
	if scope.GetCluster() != "" {
		resume += " --cluster " + scope.GetCluster()
	}
	return fmt.Sprintf("%s (%s; %s ends that)", describeSuspension(hold.control), hold.why, resume)
}
