package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// setupOf returns what a release brings to a render.
func setupOf(t *trail) *pawlv1.RenderInput {
	spec := t.object().Spec()
	setup := &pawlv1.RenderInput{
		Name: helmName(t), Namespace: cmp.Or(spec.Text("targetNamespace"), t.release.GetNamespace()), Values: t.values.Values.JSON(),
		ValuesFiles: t.valuesFiles(), IgnoreMissingValuesFiles: t.chart.IsTrue("ignoreMissingValuesFiles"),
		Force: spec.IsTrue("upgrade", "force") || spec.IsTrue("forceUpgrade"), SkipSchema: spec.IsTrue("upgrade", "disableSchemaValidation"),
		Tests: spec.IsTrue("test", "enable"), Crds: strings.HasPrefix(spec.Text("upgrade", "crds"), "Create"),
		HasUnknownValues: t.values.HasUnknownValues, UnknownTargets: t.values.UnknownTargets,
	}
	for _, renderer := range t.object().PostRenderers() {
		setup.PostRenderers = append(setup.PostRenderers, renderer.JSON())
	}
	for at, leaf := range t.values.Values.Leaves() {
		if (leaf.Kind == yamltree.String || leaf.Kind == yamltree.Number) && leaf.Value != "" && (flux.IsUnknown(leaf) || flux.IsEncrypted(leaf.Value)) {
			setup.StandIns = append(setup.StandIns, at.String())
		}
	}
	return setup
}

// helmName is the release's name as its controller gives it to Helm.
func helmName(t *trail) string {
	o := t.object()
	target := t.object().Spec().Text("targetNamespace")
	parts := []string{target, o.ID.Name}
	if namespace := t.release.GetNamespace(); o.IsOperators() && target != namespace {
		parts = []string{namespace, target, o.ID.Name}
	}
	name := cmp.Or(o.Spec().Text("releaseName"), strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-"))
	const longest, kept = 53, 40
	if len(name) > longest && !o.IsOperators() {
		return fmt.Sprintf("%s-%x", strings.ToValidUTF8(name[:kept], ""), sha256.Sum256([]byte(name)))[:longest]
	}
	return name
}

func (s *stock) addDetail(t *trail) {
	detail := &pawlv1.ReleaseDetail{RenderInput: t.setup}
	for at, leaf := range t.values.Values.Leaves() {
		if origin := originOf(&s.files, at, leaf); origin != nil {
			detail.Origins = append(detail.Origins, origin)
		}
	}
	detail.Tokens = t.tokens
	for _, key := range slices.Sorted(maps.Keys(t.moving)) {
		detail.Moving = append(detail.Moving, t.moving[key])
	}
	t.release.Unknown = t.values.Unknown
	var err error
	t.release.Detail, err = (proto.MarshalOptions{Deterministic: true}).Marshal(detail)
	if err != nil {
		t.fail(t.object(), nil, "its values hold text that is not UTF-8")
	}
}

func originOf(cache *origin.Cache, at yamltree.Path, leaf *yamltree.Node) *pawlv1.ValueOrigin {
	site := cache.Origin(leaf)
	if site == nil || len(at) == 0 {
		return nil
	}
	return &pawlv1.ValueOrigin{Path: at.Keys(), Location: site.Location(), Secret: origin.FromSecret.On(leaf)}
}

// tree returns the release's values, or one of its post-renderers, counted from 1.
func (t *trail) tree(postRenderer int) *yamltree.Node {
	if postRenderer == 0 {
		return t.all
	}
	if all := t.object().PostRenderers(); postRenderer <= len(all) {
		return all[postRenderer-1]
	}
	return nil
}

// noteMoving records that a string changes with a pin, whose token it has.
func (t *trail) noteMoving(p *pin, postRenderer int, at yamltree.Path, text string) {
	moved := yamltree.NewString(text)
	// A list in the chart's own files can only be given whole.
	if i := slices.IndexFunc(at, func(step yamltree.Step) bool { return step.Index >= 0 }); i >= 0 && postRenderer == 0 && t.values.Values.At(at) == nil {
		at, moved = at[:i], t.all.At(at[:i]).With(at[i:], moved)
	}
	if t.moving == nil {
		t.moving = map[string]*pawlv1.MovingValue{}
		t.tokens = map[string]string{}
	}
	t.moving[fmt.Sprint(postRenderer, at)] = &pawlv1.MovingValue{Keys: at.Keys(), Json: moved.JSON(), PostRenderer: int32(postRenderer)}
	t.tokens[p.GetToken()] = p.GetVersion().GetValue()
	if p.uses == nil {
		t.tokens[p.GetToken()] = strings.TrimPrefix(p.GetVersion().GetValue(), "v")
	}
	if p.GetDigest() != nil {
		t.tokens[p.GetDigestToken()] = p.GetDigest().GetValue()
	}
}
