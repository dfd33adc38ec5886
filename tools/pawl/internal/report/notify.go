package report

import (
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// NotifyTest is the result of pawl notify test.
type NotifyTest struct {
	Destinations []DestinationTest `json:"destinations"`
}

// DestinationTest is the result of sending a test message to one destination.
type DestinationTest struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Error string `json:"error,omitempty"`
}

// NewNotifyTest converts the notifier's response.
func NewNotifyTest(tests []*pawlv1.DestinationTest) NotifyTest {
	return NotifyTest{Destinations: lists.Map(tests, func(test *pawlv1.DestinationTest) DestinationTest {
		return DestinationTest{
			Name:  test.GetName(),
			Kind:  text.Word(test.GetKind(), "DESTINATION_KIND_"),
			Error: test.GetError(),
		}
	})}
}

// Failure returns an error if any destination did not accept its test message.
func (t NotifyTest) Failure() error {
	var failed []string
	for _, destination := range t.Destinations {
		if destination.Error != "" {
			failed = append(failed, destination.Name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("the test did not reach %s", strings.Join(failed, ", "))
}

// Show implements ui.Result.
func (t NotifyTest) Show(p *ui.Printer) {
	p.TableWithNotes([]string{"DESTINATION", "KIND", "RESULT"}, lists.Map(t.Destinations, DestinationTest.row))
}

func (d DestinationTest) row() ui.Row {
	if d.Error != "" {
		return ui.Row{Style: ui.Red, Cells: []string{d.Name, d.Kind, d.Error}}
	}
	return ui.Row{Style: ui.Green, Cells: []string{d.Name, d.Kind, "sent"}}
}
