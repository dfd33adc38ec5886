package preflight

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// hookStrategy returns how the cluster's Flux passes hooks to the post-renderers. Flux 2.9 brought the setting.
func (r *run) hookStrategy() manifest.HookStrategy {
	strategy := r.candidate.input.GetPostRenderStrategy()
	switch {
	case !r.hasFlux(9), strategy == pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_NO_HOOKS:
		return manifest.SkipHooks
	case strategy == pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_SEPARATE:
		return manifest.SeparateHooks
	default:
		return manifest.CombineHooks
	}
}

// postRender does to a chart's output what helm-controller does: it applies the side's post-renderers in order, and
// then its commonMetadata. On success it returns a new set that is not nil.
//
// Flux's own two labels are left out, as they are the same on both sides. What kustomize would refuse is let through,
// so that the versions can still be compared, and checkPostRender reports it.
func (flux) postRender(r *run, s *side, objects manifest.Set) (manifest.Set, error) {
	if s.input.GetHelmOperator() {
		return r.parser.WithoutUnusedTests(objects), nil
	}
	for i, renderer := range s.input.GetPostRenderers() {
		patched, err := r.parser.PostRender(objects, renderer)
		if err != nil {
			return nil, fmt.Errorf("postRenderers[%d]: %w", i, err)
		}
		objects = patched
	}
	var common manifest.Metadata
	if r.hasFlux(7) {
		common = manifest.Metadata{Labels: s.input.GetCommonLabels(), Annotations: s.input.GetCommonAnnotations()}
	}
	return r.parser.WithoutUnusedTests(r.parser.AddMetadata(objects, common)), nil
}

// postRenderSide post-renders a side's latest output. The current version is taken to be running. So if only its hooks
// keep it from being post-rendered, the cluster must leave hooks out, as an older Flux or a feature gate makes it do.
func (r *run) postRenderSide(s *side) (manifest.Set, error) {
	objects, err := r.postRender(s, s.outputWithTests)
	isDefault := s.input.GetPostRenderStrategy() == pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_UNSPECIFIED
	if s != r.current || !r.hasFlux(9) || !isDefault || r.parser.Hooks != manifest.CombineHooks {
		return objects, err
	}
	isInHook := func(fault manifest.Fault) bool { return fault.Object.Hook != "" }
	if err == nil && !slices.ContainsFunc(r.postRenderFaults(s, s.outputWithTests), isInHook) {
		return objects, nil
	}

	r.parser.Hooks = manifest.SkipHooks
	withoutHooks, retryErr := r.postRender(s, s.outputWithTests)
	if retryErr != nil {
		r.parser.Hooks = manifest.CombineHooks
		return objects, err
	}
	r.markUnverified("the current version's hooks cannot be post-rendered, as Flux does by default from 2.9 on, " +
		"so they were left as they are; set the release's postRenderStrategy, or the cluster's fluxVersion")
	return withoutHooks, nil
}

// postRenderFaults returns what kustomize would refuse in the output of a side's chart.
func (flux) postRenderFaults(r *run, s *side, output manifest.Set) []manifest.Fault {
	if s.input.GetHelmOperator() {
		return nil
	}
	return r.parser.Faults(output, s.input.GetPostRenderers())
}
