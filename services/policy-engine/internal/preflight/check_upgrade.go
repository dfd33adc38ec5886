package preflight

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// checkUpgrade looks at what Helm would do to the deployed objects. It blocks a change to a field that the API
// server does not let change. It knows only Kubernetes' own kinds.
func (r *run) checkUpgrade() {
	candidates := r.candidate.objects.ByID()
	nextUpgrade := sync.OnceValue(r.renderNextUpgrade)
	for _, before := range r.currentObjects() {
		if before.Hook != "" || before.ID.Group != "" {
			continue
		}
		after := candidates[before.ID]
		if after == nil {
			continue
		}
		if after == before {
			continue // Renders share an object that has the same text.
		}
		for _, field := range refusedChanges(before, after) {
			// A name with the revision or something random in it changes at every upgrade, whatever the version.
			// Such an object is created anew, and is never patched.
			keepsName := nextUpgrade()[before.ID] != nil
			if keepsName {
				r.reportImmutable(before, after, field)
			}
		}
	}
}

// renderNextUpgrade returns the candidate's objects at the following revision. If that render fails, it returns the
// objects of this revision.
func (r *run) renderNextUpgrade() map[manifest.ID]*manifest.Object {
	objects, err := r.render(r.candidate, r.candidate.values, nextUpgradeRevision, StageCandidate)
	if err == nil {
		objects, err = r.postRender(r.candidate, objects)
	}
	if err != nil {
		return r.candidate.objects.ByID()
	}
	return objects.ByID()
}

func (r *run) reportImmutable(before, after *manifest.Object, field path) {
	message := fmt.Sprintf("the API server would refuse to change %s of %s", strings.Join(field, "."), before.ID)
	isSecretData := before.ID.Kind == "Secret" && field[0] != "type"
	if !isSecretData {
		from, to := differingParts(before.Get(field...).Pruned().Text(), after.Get(field...).Pruned().Text())
		message += fmt.Sprintf(", from %s to %s", from, to)
	}
	if r.candidate.input.GetForce() {
		r.note(Immutable, message+"; the release forces upgrades")
		return
	}
	keepsField := func(objects manifest.Set, err error) bool {
		probed := objects.ByID()[before.ID]
		return err == nil && probed != nil && !slices.ContainsFunc(refusedChanges(before, probed), field.equals)
	}
	r.block(Immutable, r.findCause(r.candidate, keepsField), message)
}

// differingParts shortens two long texts to the part where they begin to differ.
func differingParts(a, b string) (string, string) {
	const (
		maxShown      = 120
		contextLength = 30
	)
	commonLength := 0
	for commonLength < min(len(a), len(b)) && a[commonLength] == b[commonLength] {
		commonLength++
	}
	skipsStart := max(len(a), len(b)) > maxShown && commonLength > contextLength
	shorten := func(s string) string {
		if s == "" {
			return "nothing"
		}
		if skipsStart {
			s = "…" + strings.ToValidUTF8(s[commonLength-contextLength:], "")
		}
		return text.Cut(s, maxShown)
	}
	return shorten(a), shorten(b)
}
