package ui

import "testing"

func TestTableFitsItsTerminal(t *testing.T) {
	for width, want := range map[int]string{
		0:  "STATE   PIN                REASON\nupdate  apps/shop.yaml:12  the newest allowed\n",
		30: "STATE   PIN\nupdate  apps/shop.yaml:12\n    the newest allowed\n",
		24: "STATE\nupdate\n    apps/shop.yaml:12:\n    the newest allowed\n",
	} {
		p := &Printer{format: Table, width: width}
		p.TableWithNotes([]string{"STATE", "PIN", "REASON"}, []Row{{Cells: []string{"update", "apps/shop.yaml:12", "the newest allowed"}}})
		if got := p.buffer.String(); got != want {
			t.Errorf("at width %d:\n%s\nwant:\n%s", width, got, want)
		}
	}
}
