package report

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Split is the result of pawl split.
type Split struct {
	// Pins has the selected pins that were shared.
	Pins []SplitPin `json:"pins"`
	// Edited lists the files that were changed or created.
	Edited []string `json:"edited"`
	// WouldEdit lists the files that a dry run has left as they were.
	WouldEdit []string `json:"wouldEdit,omitempty"`
	Diff      string   `json:"diff,omitempty"`
}

// SplitPin is one shared pin. Its location is where it was before the split.
type SplitPin struct {
	Location
	Kind     string   `json:"kind"`
	Releases []string `json:"releases"`
	Image    string   `json:"image,omitempty"`
	Version  string   `json:"version"`
	// Parts is empty if the pin has an obstacle.
	Parts    []SplitPart `json:"parts"`
	Obstacle string      `json:"obstacle,omitempty"`
}

// SplitPart is one of the pins that result from a split.
type SplitPart struct {
	Location
	Wave     string   `json:"wave,omitempty"`
	Clusters []string `json:"clusters"`
	Method   string   `json:"method"`
}

// NewSplit returns a result in which no file has been edited yet.
func NewSplit(plan *pawlv1.PlanSplitResponse) *Split {
	return &Split{Pins: nonNil(lists.Map(plan.GetPins(), newSplitPin)), Edited: []string{}, Diff: plan.GetDiff()}
}

func newSplitPin(pin *pawlv1.PinSplit) SplitPin {
	parts := lists.Map(pin.GetParts(), func(part *pawlv1.SplitPart) SplitPart {
		return SplitPart{
			Location: newLocation(part.GetLocation()),
			Wave:     part.GetWave(),
			Clusters: part.GetClusters(),
			Method:   text.Word(part.GetMethod(), "SPLIT_METHOD_"),
		}
	})
	return SplitPin{
		Location: newLocation(pin.GetLocation()),
		Kind:     text.Word(pin.GetKind(), "PIN_KIND_"),
		Releases: pin.GetReleases(),
		Image:    pin.GetImage(),
		Version:  pin.GetVersion(),
		Parts:    nonNil(parts),
		Obstacle: pin.GetObstacle(),
	}
}

func (p SplitPin) name() string {
	if p.Image != "" {
		return text.List(p.Releases, 3) + " (" + p.Image + ")"
	}
	return text.List(p.Releases, 3)
}

// Failure returns an error for each pin that cannot be split.
func (s *Split) Failure() error {
	var errs []error
	for _, pin := range s.Pins {
		if pin.Obstacle != "" {
			errs = append(errs, fmt.Errorf("%s: cannot split the pin of %s: %s",
				pin.fileAndLine(), pin.name(), pin.Obstacle))
		}
	}
	return errors.Join(errs...)
}

// Show implements ui.Result.
func (s *Split) Show(p *ui.Printer) {
	if len(s.Pins) == 0 {
		p.Line(ui.Plain, "There is no shared pin to split, so nothing was edited.")
		return
	}
	if s.Failure() != nil {
		s.showRefusal(p)
		return
	}
	var rows []ui.Row
	for _, pin := range s.Pins {
		for _, part := range pin.Parts {
			clusters := compactList(part.Clusters)
			cells := []string{pin.name(), pin.Version, part.Wave, clusters, part.Method, part.fileAndLine()}
			rows = append(rows, ui.Row{Cells: cells})
		}
	}
	p.Table([]string{"NAME", "VERSION", "WAVE", "CLUSTERS", "METHOD", "PIN"}, rows)
	p.Gap()
	if len(s.WouldEdit) > 0 {
		p.Diff(s.Diff)
		p.Gap()
		p.Line(ui.Yellow, "Nothing was edited: this is a dry run. It would edit "+text.List(s.WouldEdit, 5))
		return
	}
	p.Line(ui.Green, "Split "+text.Count(len(s.Pins), "pin")+". Every cluster builds as before.")
	showEditedFiles(p, s.Edited)
}

// showRefusal names the releases that can be split without those that cannot.
func (s *Split) showRefusal(p *ui.Printer) {
	p.Line(ui.Yellow, "Nothing was edited.")
	var possible, refused []string
	for _, pin := range s.Pins {
		if pin.Obstacle == "" {
			possible = append(possible, pin.Releases...)
		} else {
			refused = append(refused, pin.Releases...)
		}
	}
	possible = slices.DeleteFunc(lists.Set(possible), func(name string) bool { return slices.Contains(refused, name) })
	if len(possible) > 0 {
		p.Line(ui.Plain, "These can be split if you name only them: "+text.List(possible, len(possible)))
	}
}
