package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// SizePolicy is a member's policy for one size of update.
type SizePolicy struct {
	Settings policy.Settings
	// Windows must all be open. The fleet's root sets at most one, and another repository may add one.
	Windows []*Window
	// Freezes leaves out the freezes that are over.
	Freezes []Freeze
	route   Route
}

// equal compares two policies of one member. The windows and the route follow from the settings.
func (p *SizePolicy) equal(other *SizePolicy) bool {
	isSameSetting := func(a, b policy.Setting) bool { return a.Text == b.Text && a.At == b.At && a.Origin == b.Origin }
	return slices.Equal(p.Freezes, other.Freezes) && maps.EqualFunc(p.Settings, other.Settings, isSameSetting)
}

// policiesBySize is in the order of policy.Sizes.
type policiesBySize [policy.Major]*SizePolicy

// Window is a window setting as it applies in one cluster.
type Window struct {
	// Name includes the zone, so windows with the same name open at the same times.
	Name     string
	Spec     schedule.Spec
	Calendar *schedule.Calendar `fingerprint:"derived"`
	Location *pawlv1.Location
	Cluster  string
}

// Freeze is a freeze of pawl.yaml in one cluster's time zone.
type Freeze struct {
	*policy.Freeze
	Span schedule.Span
	Zone *time.Location
}

// Name tells freezes apart, and also the zones of one freeze.
func (f Freeze) Name() string { return problem.Where(f.At) + " " + f.Zone.String() }

// Route is how an update reaches git. A later route is stricter.
type Route int

// The routes.
const (
	ByCommit Route = iota
	ByAutoMerge
	ByReview
	// ByFix is the pull request for a version that needs an edit of the values, or a person's work. No setting of
	// delivery leads to it.
	ByFix
)

func routeFor(settings policy.Settings) Route {
	switch {
	case settings[policy.KeyDelivery].Text != policy.DeliveryPullRequest:
		return ByCommit
	case settings[policy.KeyAutoMerge].Text == "true":
		return ByAutoMerge
	}
	return ByReview
}

// resolveSizePolicy returns the policy for one possible update, and a problem if the window setting is invalid.
func (b *builder) resolveSizePolicy(subject policy.Subject, settings policy.Settings) (*SizePolicy, *pawlv1.Problem) {
	file := b.fleet.Policy
	sizePolicy := &SizePolicy{Settings: settings, route: routeFor(settings)}
	zone := b.zoneOf(subject.Cluster)
	for _, freeze := range file.Freezes(subject) {
		if span := schedule.Days(freeze.First, freeze.Last, zone); span.End.After(b.inputs.Now) {
			sizePolicy.Freezes = append(sizePolicy.Freezes, Freeze{Freeze: freeze, Span: span, Zone: zone})
			b.fleet.HasCalendar = true
			b.expireAt(span.End)
		}
	}
	for _, key := range []policy.Key{policy.KeyWindow, policy.KeyMemberWindow} {
		setting := settings[key]
		window, err := file.Window(setting)
		if err != nil {
			return sizePolicy, problem.Error(setting.At, setting.Annotation+": "+err.Error())
		}
		if window != nil {
			sizePolicy.Windows = append(sizePolicy.Windows, b.placeWindow(window, setting, subject.Cluster))
			b.fleet.HasCalendar = true
		}
	}
	return sizePolicy, nil
}

// windowKey is equal for the members of one cluster that get their window from the same line.
type windowKey struct {
	text, cluster string
	at            *pawlv1.Location
}

// placeWindow returns a window as it applies in a cluster. All windows of one name get the same calendar, because a
// calendar remembers its openings.
func (b *builder) placeWindow(window *schedule.Window, setting policy.Setting, cluster string) *Window {
	key := windowKey{text: setting.Text, cluster: cluster, at: setting.At}
	if known := b.windows[key]; known != nil {
		return known
	}
	calendar := window.In(b.zoneOf(cluster))
	name := calendar.String()
	if !strings.HasPrefix(name, setting.Text) {
		name = fmt.Sprintf("%s (%s)", setting.Text, name)
	}
	if b.calendars[name] == nil {
		b.calendars[name] = calendar
	}
	shared := b.calendars[name]
	b.windows[key] = &Window{Name: name, Spec: shared.Spec(), Calendar: shared, Location: setting.At, Cluster: cluster}
	return b.windows[key]
}

func (b *builder) zoneOf(cluster string) *time.Location {
	if b.zones[cluster] == nil {
		b.zones[cluster] = b.fleet.Policy.ZoneOf(cluster)
	}
	return b.zones[cluster]
}
