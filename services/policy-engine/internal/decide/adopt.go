package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// adopt decides which exact version a floating pin is to get. It returns false for any other pin.
func (c *pinCase) adopt() bool {
	adoption := c.pin.GetAdoption()
	if adoption == nil || c.floating() == "" {
		return false
	}
	c.decision.Policy = adoption.GetRange()
	fault := ""
	if c.policyFault != nil {
		fault = problem.String(c.policyFault)
	}
	for _, m := range c.members {
		fault = cmp.Or(fault, c.unreadable(m))
	}
	switch {
	case fault != "":
		c.conclude(pawlv1.State_STATE_ERROR, fault)
	case c.hold() != "":
		c.conclude(pawlv1.State_STATE_HELD, c.hold())
	case adoption.GetObstacle() != "":
		c.conclude(pawlv1.State_STATE_BLOCKED, adoption.GetObstacle())
	default:
		c.takeFluxChoice()
	}
	return true
}

// takeFluxChoice goes by what runs, where that is known: Flux may not have got to the newest, or may have failed on it.
func (c *pinCase) takeFluxChoice() {
	target := ""
	reason := fmt.Sprintf("the version that Flux would choose now for %s, as no cluster is observed", c.decision.GetPolicy())
	for _, m := range c.members {
		choice := source.FluxChoice(m.GetSource(), m.shelf.catalog, c.pin.GetField(), m.GetVersion())
		if m.doubt() != "" && m.seen.GetWatch() == pawlv1.Watch_WATCH_DIRECT {
			c.conclude(pawlv1.State_STATE_ERROR, "the version that runs is not known, as "+m.doubt())
			return
		}
		if running := m.running(); running != "" {
			choice = &pawlv1.Version{Version: running}
			reason = "the version that is observed in " + m.GetCluster()
			if i := slices.IndexFunc(m.shelf.versions, func(p *published) bool { return parts(p.text) == 3 && isSameVersion(p.text, running) }); i >= 0 {
				choice = m.shelf.versions[i].Version
			}
		}
		if choice == nil {
			c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("Flux would find no version of %s within %s", m.GetChart(), c.decision.GetPolicy()))
			return
		}
		spelled := choice.GetVersion()
		if c.pin.GetField() != pawlv1.PinField_PIN_FIELD_RANGE {
			spelled = strings.ReplaceAll(spelled, "_", "+")
		}
		target = cmp.Or(target, spelled)
		if target != spelled {
			c.conclude(pawlv1.State_STATE_BLOCKED, fmt.Sprintf("Flux would choose %s for %s and %s for %s, so they need a version each", target, c.members[0], spelled, m))
			return
		}
	}
	c.decision.Target = target
	c.conclude(pawlv1.State_STATE_UPDATE, reason)
}

func (c *pinCase) adoptionEdits() []*pawlv1.Edit {
	version := c.pin.GetAdoption().GetVersion()
	return append(slices.Clone(c.pin.GetAdoption().GetEdits()),
		&pawlv1.Edit{Span: version.GetSpan(), Value: strings.Replace(version.GetValue(), "%s", c.decision.GetTarget(), 1), Verbatim: version.GetVerbatim()})
}
