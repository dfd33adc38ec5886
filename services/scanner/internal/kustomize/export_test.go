package kustomize

import (
	"bytes"
	"fmt"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// CompareWithLibrary runs the real and the traced build both directly and with the library. It reports whether both
// could be built directly, and returns an error if a direct build is not what the library builds.
func CompareWithLibrary(request Request) (isDirect bool, err error) {
	p := new(Builder).makePlan(request)
	isDirect = true
	for _, options := range []renderOptions{{}, {traced: true}} {
		objects, isSure := p.buildDirectly(options)
		if !isSure {
			isDirect = false
			continue
		}
		wanted, err := p.runLibrary(options)
		if err != nil {
			return false, fmt.Errorf("only the library fails (traced: %t): %w", options.traced, err)
		}
		got := (&yamltree.Node{Kind: yamltree.List, Items: objects}).JSON()
		want := (&yamltree.Node{Kind: yamltree.List, Items: wanted}).JSON()
		if !bytes.Equal(got, want) {
			return false, fmt.Errorf("the direct build gives\n%s\nand the library gives\n%s", got, want)
		}
	}
	return isDirect, nil
}
