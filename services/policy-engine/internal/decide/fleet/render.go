package fleet

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Render is what preflight needs in order to render one release. The chart and the images of the release share it.
// It is empty for the image of a workload.
type Render struct {
	Release *pawlv1.Release
	Cluster *pawlv1.Cluster
	// Chart is the member for the release's chart.
	Chart *Member
	// Images has the members for the release's images whose pins are managed.
	Images []*Member
	// Dependencies has the members for the dependencies of the release's umbrella chart whose pins are managed.
	Dependencies []*Member
	// InputPins has the managed pins whose versions go into the render.
	InputPins []*Pin
}

func (r *Render) addInput(m *Member) {
	if m != r.Chart {
		r.Images = append(r.Images, m)
	}
	if !slices.Contains(r.InputPins, m.Pin) {
		r.InputPins = append(r.InputPins, m.Pin)
	}
}

// RenderOf returns the render of a member.
func (f *Fleet) RenderOf(m *Member) *Render { return f.renders[m] }

// Renders has the renders of some pins' members, and no others.
type Renders struct {
	all []memberRender
	// byMember is built when it is first needed, which is never for a decision that comes from the cache.
	byMember map[*Member]*Render `fingerprint:"derived"`
}

type memberRender struct {
	member *Member
	render *Render
}

// RendersOf returns the renders of some pins. It leaves out the pins that have no policy, which are never rendered.
func (f *Fleet) RendersOf(pins []*Pin) *Renders {
	renders := &Renders{}
	for _, pin := range pins {
		if !pin.IsManaged {
			continue
		}
		for _, m := range pin.Members {
			renders.all = append(renders.all, memberRender{member: m, render: f.renders[m]})
		}
	}
	return renders
}

// For returns the render of a member of one of the pins.
func (r *Renders) For(m *Member) *Render {
	if r.byMember == nil {
		r.byMember = make(map[*Member]*Render, len(r.all))
		for _, entry := range r.all {
			r.byMember[entry.member] = entry.render
		}
	}
	return r.byMember[m]
}

// AreShared reports whether several pins go into any of the renders.
func (r *Renders) AreShared() bool {
	for _, entry := range r.all {
		if len(entry.render.InputPins) > 1 {
			return true
		}
	}
	return false
}
