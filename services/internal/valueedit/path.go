package valueedit

import (
	"slices"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Step is a key of a map, or an index of a list.
type Step struct {
	Key     string
	Index   int
	IsIndex bool
}

// Key returns the step to an entry of a map.
func Key(key string) Step { return Step{Key: key} }

// Index returns the step to an item of a list.
func Index(index int) Step { return Step{Index: index, IsIndex: true} }

// Path leads from the top of a release's values to one value.
type Path []Step

// PathOf converts a path from its form on the bus.
func PathOf(message *pawlv1.ValuePath) Path {
	var path Path
	for _, step := range message.GetSteps() {
		if _, isIndex := step.GetStep().(*pawlv1.PathStep_Index); isIndex {
			path = append(path, Index(int(step.GetIndex())))
		} else {
			path = append(path, Key(step.GetKey()))
		}
	}
	return path
}

// Message converts the path to its form on the bus.
func (p Path) Message() *pawlv1.ValuePath {
	message := &pawlv1.ValuePath{}
	for _, step := range p {
		converted := &pawlv1.PathStep{Step: &pawlv1.PathStep_Key{Key: step.Key}}
		if step.IsIndex {
			converted.Step = &pawlv1.PathStep_Index{Index: int32(step.Index)}
		}
		message.Steps = append(message.Steps, converted)
	}
	return message
}

// String writes the path as Helm's --set does, as in "ingress.hosts[0].name".
func (p Path) String() string {
	var written strings.Builder
	for _, step := range p {
		if step.IsIndex {
			written.WriteString("[" + strconv.Itoa(step.Index) + "]")
		} else {
			written.WriteString("." + strings.ReplaceAll(step.Key, ".", `\.`))
		}
	}
	return strings.TrimPrefix(written.String(), ".")
}

// Keys returns the path as findings and the origins of values have it, with each index as text.
func (p Path) Keys() []string {
	keys := make([]string, len(p))
	for i, step := range p {
		keys[i] = step.Key
		if step.IsIndex {
			keys[i] = strconv.Itoa(step.Index)
		}
	}
	return keys
}

// Join returns a new path that goes on from p.
func (p Path) Join(steps ...Step) Path { return slices.Concat(p, Path(steps)) }

// IsWithin reports whether p is ancestor, or lies below it.
func (p Path) IsWithin(ancestor Path) bool {
	return len(p) >= len(ancestor) && slices.Equal(p[:len(ancestor)], ancestor)
}
