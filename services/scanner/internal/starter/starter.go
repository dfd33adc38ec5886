// Package starter proposes a first pawl.yaml for a fleet: its clusters, waves from their names, a cautious policy, and
// what carries over from Renovate and from Flux's ImagePolicies.
package starter

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

// draft is a pawl.yaml before it is written.
type draft struct {
	waves []*pawlv1.DraftWave
	// avoidsLabels is true if the waves must name their clusters, because labels could change what is deployed.
	avoidsLabels bool
	// renovate is nil if the repository has no configuration for Renovate.
	renovate *renovate.Config
	carried  []*rule
	// takenOver counts the pins that take their policy from an ImagePolicy. notTakenOver has the other marked
	// uses.
	takenOver    int
	notTakenOver []*use
	notes        []*pawlv1.Problem
}

// Propose returns a pawl.yaml for an inventory. config may be nil.
func Propose(inventory *pawlv1.Inventory, config *renovate.Config) (*pawlv1.DraftPolicyResponse, error) {
	uses := usesOf(inventory)
	d := &draft{waves: proposeWaves(inventory), renovate: config, avoidsLabels: release.MaySelectByLabels(inventory)}
	d.takeOver(uses)
	response := &pawlv1.DraftPolicyResponse{
		Waves:     d.waves,
		TakenOver: int32(d.takenOver),
		Exists:    inventory.PolicyFile != nil,
	}
	if config != nil {
		d.carryOver(uses)
		response.RenovateFiles = config.Files
	}
	d.notes = problem.Sorted(d.notes)
	response.Notes = d.notes
	response.Policy = d.write()
	if file, problems := policy.ParseFile([]byte(response.GetPolicy())); file == nil {
		return nil, fmt.Errorf("the proposed policy is not valid: %s", problem.String(problems[0]))
	}
	for _, found := range inventory.GetProblems() {
		if found.GetHidesPins() {
			response.Problems = append(response.Problems, found)
		}
	}
	d.describePins(response, uses)
	return response, nil
}

// takeOver sorts the lines with a $imagepolicy marker into those that Pawl takes over and the others.
func (d *draft) takeOver(uses []*use) {
	pins := map[*pawlv1.Pin]bool{}
	for _, u := range uses {
		switch why := u.whyNotTakenOver(); {
		case u.subject.Marked == nil:
		case why == "":
			pins[u.pin] = true
		default:
			d.notTakenOver = append(d.notTakenOver, u)
			note := problem.Warning(u.pin.GetLocation(), "Pawl does not take this line over, as "+why)
			d.notes = append(d.notes, note)
		}
	}
	d.takenOver = len(pins)
}

// describePins adds the pins that cannot move under the draft until they are split or adopted.
func (d *draft) describePins(response *pawlv1.DraftPolicyResponse, uses []*use) {
	var pins []*pawlv1.Pin
	usesByPin := map[*pawlv1.Pin][]*use{}
	for _, u := range uses {
		if !u.isManaged() {
			continue
		}
		if usesByPin[u.pin] == nil {
			pins = append(pins, u.pin)
		}
		usesByPin[u.pin] = append(usesByPin[u.pin], u)
	}
	for _, pin := range pins {
		fed := usesByPin[pin]
		if fed[0].isFloating() {
			response.Floating++
		} else if waves := d.wavesOf(fed); len(waves) > 1 {
			response.SharedPins = append(response.SharedPins, &pawlv1.SharedPin{
				Location:    pin.GetLocation(),
				Releases:    lists.Set(lists.Map(fed, (*use).copiesName)),
				Waves:       waves,
				SplitByHand: pin.GetSplitByHand(),
			})
		}
	}
}

// wavesOf returns the names of the waves that some uses are in, from first to last.
func (d *draft) wavesOf(uses []*use) []string {
	var names []string
	for _, wave := range d.waves {
		isInWave := func(u *use) bool { return slices.Contains(wave.GetClusters(), u.subject.Cluster) }
		if slices.ContainsFunc(uses, isInWave) {
			names = append(names, wave.GetName())
		}
	}
	return names
}
