package report

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Tested is the result of pawl notify test.
type Tested struct {
	Destinations []DestinationTest `json:"destinations"`
}

// DestinationTest is what became of one test message.
type DestinationTest struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Error string `json:"error,omitempty"`
}

// NewTested converts the notifier's answer.
func NewTested(tests []*pawlv1.DestinationTest) Tested {
	return Tested{lists.Map(tests, func(t *pawlv1.DestinationTest) DestinationTest {
		return DestinationTest{t.GetName(), text.Word(t.GetKind(), "DESTINATION_KIND_"), t.GetError()}
	})}
}

// Failure names the destinations that did not take theirs, if there are any.
func (t Tested) Failure() error {
	var failed []string
	for _, d := range t.Destinations {
		if d.Error != "" {
			failed = append(failed, d.Name)
		}
	}
	if failed == nil {
		return nil
	}
	return fmt.Errorf("the test did not reach %s", strings.Join(failed, ", "))
}

// Show implements ui.Result.
func (t Tested) Show(p *ui.Printer) {
	p.TableWithNotes([]string{"DESTINATION", "KIND", "RESULT"}, lists.Map(t.Destinations, func(d DestinationTest) ui.Row {
		if d.Error != "" {
			return ui.Row{Style: ui.Red, Cells: []string{d.Name, d.Kind, d.Error}}
		}
		return ui.Row{Style: ui.Green, Cells: []string{d.Name, d.Kind, "sent"}}
	}))
}
