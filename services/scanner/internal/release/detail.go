package release

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// InValues is the post-renderer number of a path that is in a release's values. Post-renderers count from 1.
const InValues = 0

// PostRenderers returns what patches the output of the release's chart, in order. Each has the fields of a
// kustomization.
func (r *Release) PostRenderers() []*yamltree.Node {
	for _, o := range r.Objects {
		if o.ID.Kind == gitops.KustomizeChart {
			return o.List("steps")
		}
	}
	return r.Object().PostRenderers()
}

// Tree returns AllValues, or one of the release's post-renderers. It returns nil if there is no such post-renderer.
func (r *Release) Tree(postRenderer int) *yamltree.Node {
	if postRenderer == InValues {
		return r.AllValues
	}
	if all := r.PostRenderers(); postRenderer <= len(all) {
		return all[postRenderer-1]
	}
	return nil
}

// AddMovingValue records that a string changes with a pin, so that a preflight can render it for another version.
// template is the string with the pin's tokens in it, and tokens has the current text behind each token.
func (r *Release) AddMovingValue(postRenderer int, at yamltree.Path, template string, tokens map[string]string) {
	value := yamltree.NewString(template)
	// A list that only the chart's own files have can be overridden only as a whole.
	firstIndex := slices.IndexFunc(at, func(step yamltree.Step) bool { return step.Index >= 0 })
	if firstIndex >= 0 && postRenderer == InValues && r.Values.Values.At(at) == nil {
		value = r.AllValues.At(at[:firstIndex]).With(at[firstIndex:], value)
		at = at[:firstIndex]
	}
	if r.movingValues == nil {
		r.movingValues = map[string]*pawlv1.MovingValue{}
		r.tokens = map[string]string{}
	}
	r.movingValues[fmt.Sprint(postRenderer, at)] = &pawlv1.MovingValue{
		Keys:         at.Keys(),
		Json:         value.JSON(),
		PostRenderer: int32(postRenderer),
	}
	maps.Copy(r.tokens, tokens)
}

// EncodeDetail stores the render input, the origins of the values and the moving values in Message.
func (r *Release) EncodeDetail(files *origin.Cache) {
	rendered := r
	values := r.Values.Values
	if r.Umbrella != nil {
		rendered = r.Umbrella.Parent
		values = cmp.Or(r.Umbrella.Values, values)
	}
	detail := &pawlv1.ReleaseDetail{RenderInput: r.RenderInput, Tokens: rendered.tokens}
	for at, leaf := range values.Leaves() {
		if valueOrigin := ValueOrigin(files, at, leaf); valueOrigin != nil {
			detail.Origins = append(detail.Origins, valueOrigin)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rendered.movingValues)) {
		detail.Moving = append(detail.Moving, rendered.movingValues[key])
	}
	r.Message.Unknown = r.Values.Unknown
	var err error
	r.Message.Detail, err = proto.MarshalOptions{Deterministic: true}.Marshal(detail)
	if err != nil {
		r.MarkUnresolved(problem.Error(r.Object().At(), "its values hold text that is not UTF-8"))
	}
}

// ValueOrigin returns where the value at a path was written, or nil if that is not known.
func ValueOrigin(files *origin.Cache, at yamltree.Path, leaf *yamltree.Node) *pawlv1.ValueOrigin {
	site := files.Origin(leaf)
	if site == nil || len(at) == 0 {
		return nil
	}
	found := &pawlv1.ValueOrigin{Path: at.Keys(), Location: site.Location(), Secret: origin.FromSecret.IsSetOn(leaf)}
	if key := files.KeySite(leaf); key != nil && key != site {
		found.KeyLocation = key.Location()
	}
	return found
}
