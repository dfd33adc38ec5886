package ui

import "testing"

func TestTableFitsItsTerminal(t *testing.T) {
	tests := []struct {
		name  string
		width int
		want  string
	}{
		{"no terminal", 0, "STATE   PIN                REASON\nupdate  apps/shop.yaml:12  the newest allowed\n"},
		{"note below", 30, "STATE   PIN\nupdate  apps/shop.yaml:12\n    the newest allowed\n"},
		{"two cells below", 24, "STATE\nupdate\n    apps/shop.yaml:12:\n    the newest allowed\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := &Printer{format: Table, width: test.width}
			row := Row{Cells: []string{"update", "apps/shop.yaml:12", "the newest allowed"}}
			p.TableWithNotes([]string{"STATE", "PIN", "REASON"}, []Row{row})
			if got := p.buffer.String(); got != test.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, test.want)
			}
		})
	}
}

func TestEmptyCellsGetNoLineBelowTheirRow(t *testing.T) {
	p := &Printer{format: Table, width: 10}
	p.Table([]string{"RELEASE", "LIFTED-IN", "FAILURE"}, []Row{{Cells: []string{"shop", "", ""}}})
	if got := p.buffer.String(); got != "RELEASE\nshop\n" {
		t.Errorf("got:\n%s", got)
	}
}

func TestSplitTableRepeatsTheFirstColumn(t *testing.T) {
	tests := []struct {
		name  string
		width int
		want  string
	}{
		{"no terminal", 0, "NAME  dev    prod   qa\nshop  1.1.0  1.0.0  -\n"},
		{"two columns fit exactly", 18, "NAME  dev    prod\nshop  1.1.0  1.0.0\n\nNAME  qa\nshop  -\n"},
		{"one character short", 17, "NAME  dev\nshop  1.1.0\n\nNAME  prod   qa\nshop  1.0.0  -\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := &Printer{format: Table, width: test.width}
			p.SplitTable([]string{"NAME", "dev", "prod", "qa"}, []Row{{Cells: []string{"shop", "1.1.0", "1.0.0", ""}}})
			if got := p.buffer.String(); got != test.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, test.want)
			}
		})
	}
}
