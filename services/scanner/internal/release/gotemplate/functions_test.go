package gotemplate

import (
	"slices"
	"testing"

	"github.com/Masterminds/sprig/v3"
)

func TestTheListsNameRealFunctions(t *testing.T) {
	all := sprig.TxtFuncMap()
	all["mustToYaml"] = ToYAML
	functions := NewFunctions(all)
	for _, name := range slices.Concat(passing, multiplying) {
		if functions[name] == nil {
			t.Errorf("there is no function %s", name)
		}
	}
}
