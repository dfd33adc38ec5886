package values

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Flag is one of the flags with which Helm's command line sets a single value.
type Flag int

// The flags, in the order in which Helm applies them.
const (
	Set Flag = iota
	SetString
	SetFile
)

// Stack merges values as Helm's command line does: first the files, and then the flags. The zero value is empty.
type Stack struct {
	merged tree
	layers []*yamltree.Node
}

// Add merges a map of values over those that the stack has.
func (s *Stack) Add(layer *yamltree.Node) {
	s.layers = append(s.layers, layer)
	s.merged = mergeTrees(s.tree(), toTree(layer))
}

func (s *Stack) tree() tree {
	if s.merged == nil {
		s.merged = tree{}
	}
	return s.merged
}

// Set applies the flag's argument NAME=TEXT. For SetFile, text is the file's content. The new values get the markers
// of from, which is where the text was written. The error quotes none of the text.
func (s *Stack) Set(flag Flag, name, text string, from *yamltree.Node) error {
	if err := checkIndexes(name); err != nil {
		return err
	}
	if applyFlag(tree{}, flag, name, text) != nil {
		return errors.New("it is not valid for Helm's --set")
	}
	err := applyFlag(s.tree(), flag, name, text)
	wrapScalars(s.merged, func(leaf *yamltree.Node) *yamltree.Node {
		leaf.Marked = from.Marked
		if leaf.Value != from.Value || origin.TracedYAML(from) != "" {
			leaf.Marked = leaf.Value + origin.Markers(strings.TrimPrefix(from.Marked, origin.TracedYAML(from)))
		}
		return leaf
	})
	if err != nil {
		return errors.New("a parent key is set already, and is not a map or a list as the name needs")
	}
	return nil
}

func applyFlag(into tree, flag Flag, name, text string) error {
	switch flag {
	case SetString:
		return strvals.ParseIntoString(name+"="+text, into)
	case SetFile:
		return strvals.ParseIntoFile(name+"=file", into, func([]rune) (any, error) { return text, nil })
	default:
		return strvals.ParseInto(name+"="+text, into)
	}
}

// checkIndexes refuses a path whose list indexes would make Helm's parser allocate very long lists.
func checkIndexes(path string) error {
	items := 0
	for _, found := range listIndex.FindAllStringSubmatch(path, -1) {
		index, _ := strconv.Atoi(found[1])
		items += min(index, maxListItems+1)
	}
	if items > maxListItems {
		return fmt.Errorf("its indexes add up to more than the limit of %d", maxListItems)
	}
	return nil
}

// Values returns the merged values.
func (s *Stack) Values() *yamltree.Node { return toNode(s.tree(), s.layers) }

// WarnOfUnknownLeaves adds a warning for each single value that git does not hold in clear text. owner is the object
// that has the values.
func (e *Effective) WarnOfUnknownLeaves(owner *gitops.Object) {
	m := merger{release: owner, result: *e}
	m.reportUnknownLeaves()
	*e = m.result
}

// StandInPaths returns the paths of the strings and numbers that are not the values which the cluster has.
func (e *Effective) StandInPaths() []string {
	var paths []string
	for at, leaf := range e.Values.Leaves() {
		isStringOrNumber := leaf.Kind == yamltree.String || leaf.Kind == yamltree.Number
		if isStringOrNumber && leaf.Value != "" && (gitops.IsUnknown(leaf) || gitops.IsEncrypted(leaf.Value)) {
			paths = append(paths, at.String())
		}
	}
	return paths
}
