package yamltree

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

// Step is one step of a Path: a list index if Index is not negative, and otherwise the map key Key.
type Step struct {
	Key   string
	Index int
}

// keyStep returns the step to a key of a map.
func keyStep(key string) Step { return Step{Key: key, Index: -1} }

// Path is the steps from a node to a node below it.
type Path []Step

// Keys returns each step as a string. An index becomes its decimal number.
func (p Path) Keys() []string {
	keys := make([]string, len(p))
	for i, step := range p {
		keys[i] = step.Key
		if step.Index >= 0 {
			keys[i] = strconv.Itoa(step.Index)
		}
	}
	return keys
}

// String formats the path as for Helm's --set flag. A stand-in for a Secret's key is shortened.
func (p Path) String() string {
	var formatted strings.Builder
	for i, step := range p {
		if step.Index >= 0 {
			formatted.WriteString("[" + strconv.Itoa(step.Index) + "]")
			continue
		}
		if i > 0 {
			formatted.WriteByte('.')
		}
		formatted.WriteString(strings.ReplaceAll(secretkey.Shorten(step.Key), ".", `\.`))
	}
	return formatted.String()
}

// Below returns a copy of the path with a key appended.
func (p Path) Below(key string) Path { return append(slices.Clip(p), keyStep(key)) }
