package placement

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func sourceOf(edit *pawlv1.ValueEdit) valueedit.Path { return valueedit.PathOf(edit.GetSource()) }
func targetOf(edit *pawlv1.ValueEdit) valueedit.Path { return valueedit.PathOf(edit.GetTarget()) }

func isSet(edit *pawlv1.ValueEdit) bool {
	return edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_SET
}

func isDeletion(edit *pawlv1.ValueEdit) bool {
	return edit.GetAction() == pawlv1.ValueAction_VALUE_ACTION_DELETE
}

// removedPaths returns the sources that some edits move or delete.
func removedPaths(edits []*pawlv1.ValueEdit) []valueedit.Path {
	var removed []valueedit.Path
	for _, edit := range edits {
		if valueedit.RemovesSource(edit) {
			removed = append(removed, sourceOf(edit))
		}
	}
	return removed
}

func contains[T proto.Message](list []T, wanted T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return proto.Equal(item, wanted) })
}

func appendNew[T proto.Message](list []T, item T) []T {
	if contains(list, item) {
		return list
	}
	return append(list, item)
}

func keyPath(keys ...string) valueedit.Path { return lists.Map(keys, valueedit.Key) }

// isWithin is like Path.IsWithin, but a masked key equals its real name. An index equals the key that spells it,
// because a JSON patch cannot tell them apart.
func isWithin(at, ancestor valueedit.Path) bool {
	return len(at) >= len(ancestor) && slices.EqualFunc(at[:len(ancestor)].Keys(), ancestor.Keys(), isSameKey)
}

func isSameKey(a, b string) bool { return secretkey.Same(a, b) || secretkey.Same(b, a) }

func isWithinAny(at valueedit.Path, ancestors []valueedit.Path) bool {
	return slices.ContainsFunc(ancestors, func(ancestor valueedit.Path) bool { return isWithin(at, ancestor) })
}

// upToList returns the path of the outermost list that a path goes through, or else the whole path.
func upToList(at valueedit.Path) valueedit.Path {
	if i := slices.IndexFunc(at, func(step valueedit.Step) bool { return step.IsIndex }); i >= 0 {
		return at[:i]
	}
	return at
}

func pathOfLeaf(at yamltree.Path) valueedit.Path {
	return lists.Map(at, func(step yamltree.Step) valueedit.Step {
		if step.Index >= 0 {
			return valueedit.Index(step.Index)
		}
		return valueedit.Key(step.Key)
	})
}

// parseTargetPath reads the targetPath of an entry of valuesFrom, which is written as for Helm's --set.
func parseTargetPath(written string) valueedit.Path {
	const escapedDot = "\x00"
	var at valueedit.Path
	for part := range strings.SplitSeq(strings.ReplaceAll(written, `\.`, escapedDot), ".") {
		pieces := strings.Split(strings.ReplaceAll(part, escapedDot, "."), "[")
		at = append(at, valueedit.Key(pieces[0]))
		for _, piece := range pieces[1:] {
			index, _ := strconv.Atoi(strings.TrimSuffix(piece, "]")) // An invalid path has its own problem.
			at = append(at, valueedit.Index(index))
		}
	}
	return at
}

// valuesOf returns a release's values, with a placeholder at each targetPath whose content is not known.
func valuesOf(r *release.Release) *yamltree.Node {
	values := r.Values.Values
	placeholder := yamltree.NewString(gitops.UnknownPrefix).JSON()
	for _, target := range r.Values.UnknownTargets {
		edits := []*pawlv1.ValueEdit{valueedit.Set(parseTargetPath(target), placeholder)}
		if filled, err := applyEdits(values, edits); err == nil {
			values = filled
		}
	}
	return values
}

// inlineValuesOf returns the map of values in a release's built object, or nil.
func inlineValuesOf(r *release.Release) *yamltree.Node {
	if r.Carriers.Inline == nil {
		return nil
	}
	return r.Object().Node.At(r.Carriers.Inline)
}

// applyEdits returns edited values, without markers. Even with no edits, it writes each number in one form.
func applyEdits(values *yamltree.Node, edits []*pawlv1.ValueEdit) (*yamltree.Node, error) {
	edited, err := valueedit.ApplyJSON(values.JSON(), edits)
	if err != nil {
		return nil, err
	}
	return yamltree.FromJSON(edited)
}

// valueAt returns the value at a path, or nil.
func valueAt(n *yamltree.Node, at valueedit.Path) *yamltree.Node {
	for _, step := range at {
		switch {
		case !step.IsIndex:
			n = fieldOf(n, step.Key)
		case step.Index >= 0:
			n = n.Item(step.Index)
		default:
			return nil
		}
	}
	return n
}

// fieldOf returns a map's field, whether or not either side has the key masked. A Secret's key is masked only while no
// other layer has that word, and an edit may change that.
func fieldOf(n *yamltree.Node, key string) *yamltree.Node {
	if field := n.Field(key); field != nil {
		return field
	}
	for _, other := range n.Keys() {
		if isSameKey(other, key) {
			return n.Field(other)
		}
	}
	return nil
}

func isCollection(n *yamltree.Node) bool {
	return n != nil && (n.Kind == yamltree.Map || n.Kind == yamltree.List)
}

// haveSameShape reports whether two values are both maps, both lists or both scalars. A value that is absent or null
// fits any shape.
func haveSameShape(a, b *yamltree.Node) bool {
	if a.Get() == nil || b.Get() == nil {
		return true
	}
	return a.Kind == b.Kind || (!isCollection(a) && !isCollection(b))
}

// difference is a path at which a release lacks its intended value. Either value may be nil.
type difference struct {
	at        valueedit.Path
	want, got *yamltree.Node
}

// differences compares a built release with its goal.
func (g *goal) differences(built *release.Release) ([]difference, error) {
	got, err := applyEdits(valuesOf(built), nil)
	if err != nil {
		return nil, err
	}
	return compareValues(nil, g.values, got), nil
}

func compareValues(at valueedit.Path, want, got *yamltree.Node) []difference {
	isComparable := want != nil && got != nil && want.Kind == got.Kind && len(want.Items) == len(got.Items)
	if !isComparable || want.Value != got.Value {
		return []difference{{at: at, want: want, got: got}}
	}
	var found []difference
	for _, key := range lists.Set(append(want.Keys(), got.Keys()...)) {
		found = append(found, compareValues(at.Join(valueedit.Key(key)), fieldOf(want, key), fieldOf(got, key))...)
	}
	for i, item := range want.Items {
		found = append(found, compareValues(at.Join(valueedit.Index(i)), item, got.Items[i])...)
	}
	return found
}
