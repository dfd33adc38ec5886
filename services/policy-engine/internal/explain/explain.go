// Package explain answers people's questions about a fleet, and writes nothing: why a pin is where it is (Pins),
// what is wrong with the policies (Lint), how two versions of a release differ (Diff and Changes), which versions are
// quarantined (ListQuarantines), and what a control's scope would select (ScopeSummary).
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// maxListed bounds the names in one sentence.
const maxListed = 10

// Explanations is the answer to pawl explain.
type Explanations struct {
	Items []*pawlv1.Explanation
	// Sources has the sources that the explanations depend on.
	Sources []*pawlv1.Source
	decide.Needs
}

// Pins decides the pins of one release or workload as a round would, and explains each decision. Charts come first,
// then images with a policy, and then other images.
func Pins(inputs decide.Inputs, selection fleet.Selection) Explanations {
	selection = selection.Widened(inputs.Inventory)
	round := decide.Selected(inputs, selection)
	final := propose.Finalize(round)
	all := Explanations{Needs: final.Needs}
	byPin := map[*fleet.Pin]propose.FinalPin{}
	for _, decided := range final.Pins {
		byPin[decided.Pin] = decided
		for _, m := range decided.Pin.Fed() {
			all.Sources = append(all.Sources, m.Source)
		}
	}
	selected := slices.DeleteFunc(slices.Clone(round.Fleet.Pins), func(pin *fleet.Pin) bool {
		return !slices.ContainsFunc(pin.Members, selection.Has)
	})
	slices.SortStableFunc(selected, func(a, b *fleet.Pin) int { return cmp.Compare(displayRank(a), displayRank(b)) })
	all.Items = lists.Map(selected, func(pin *fleet.Pin) *pawlv1.Explanation {
		return &pawlv1.Explanation{
			Decision:   byPin[pin].Shown.Decision,
			Origin:     describeOrigin(pin),
			Policy:     describePolicy(pin),
			Candidates: describeCandidates(round, byPin[pin]),
			Outlook:    describeOutlook(round, byPin[pin]),
		}
	})
	return all
}

func displayRank(pin *fleet.Pin) int {
	switch {
	case pin.Primary().Image == nil:
		return 0
	case pin.IsManaged:
		return 1
	}
	return 2
}

// describeOrigin says where the pin's version comes from, and what changes with it.
func describeOrigin(pin *fleet.Pin) []string {
	primary := pin.Primary()
	sentences := []string{describeLocation(pin)}
	add := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if primary.Image != nil {
		add("The %s %s has it in %s.", primary.Image.GetKind(), primary.Name, primary.Image.GetPath())
	}
	if len(pin.Members) > 1 {
		members := lists.Map(pin.Members, (*fleet.Member).String)
		add("That one line feeds %s, so it moves only to what suits them all.", text.List(members, maxListed))
	}
	if digest := pin.Spec.GetDigest(); digest != nil {
		add("The digest at %s moves with it.", problem.Where(digest.GetLocation()))
	}
	followers := lists.Map(pin.Spec.GetFollowers(), func(span *pawlv1.Span) string {
		return problem.Where(span.GetLocation())
	})
	if also := slices.Concat(followers, pin.Spec.GetAlsoSets()); len(also) > 0 {
		add("Moving it also changes %s.", text.List(also, maxListed))
	}
	for _, m := range pin.Members {
		if ref := m.Ref(); ref.GetHealth() == pawlv1.Health_HEALTH_STALE {
			add("What runs is not known, as %s.", m.StaleReason())
		} else if ref.GetRunning() != "" {
			health := strings.ReplaceAll(text.Word(ref.GetHealth(), "HEALTH_"), "-", " ")
			add("%s runs %s, and is %s.", m, ref.GetRunning(), health)
		}
	}
	if primary.IsScanned {
		add("New %ss are looked for in %s.", pin.Kind.Noun(), primary.Source.GetAddress())
	}
	return sentences
}

func describeLocation(pin *fleet.Pin) string {
	noun := pin.Kind.Noun()
	if pin.Spec.GetVersion().GetText() == "" {
		return fmt.Sprintf("No line that Pawl could edit holds the %s; see %s.", noun, pin.Where())
	}
	sentence := fmt.Sprintf("The %s is written at %s.", noun, pin.Where())
	if primary := pin.Primary(); primary.DependencyKey != "" {
		sentence += fmt.Sprintf(" It is a dependency of the chart that %s deploys, which is defined at %s.",
			primary.ObjectName(), problem.Where(primary.Location))
	} else if pin.Spec.GetLocation().GetFile() != primary.Location.GetFile() {
		sentence += fmt.Sprintf(" It reaches %s, which is defined at %s, through a patch, a variable or a reference.",
			primary.Name, problem.Where(primary.Location))
	}
	return sentence
}
