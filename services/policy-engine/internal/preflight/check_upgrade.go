package preflight

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// deletionConsequences has the kinds whose deletion loses data, each with the end of the finding's message.
var deletionConsequences = map[string]string{
	"PersistentVolumeClaim":    "and its volume may go with it",
	"StatefulSet":              "and its pods' volumes would be left behind or deleted",
	"CustomResourceDefinition": "and with it every object of that kind",
	"Namespace":                "and with it all that is in it",
}

// checkUpgrade looks at what Helm would do to the deployed objects. It blocks the deletion of an object that holds
// data, and a change to a field that the API server does not let change. It knows only Kubernetes' own kinds.
func (r *run) checkUpgrade() {
	candidates := r.candidate.objects.ByID()
	nextUpgrade := sync.OnceValue(r.renderNextUpgrade)
	for _, before := range r.currentObjects() {
		if before.Hook != "" || before.ID.Group != "" {
			continue
		}
		after := candidates[before.ID]
		if after == nil {
			r.reportDeletion(before)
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

func (r *run) reportDeletion(object *manifest.Object) {
	consequence := deletionConsequences[object.ID.Kind]
	isKept := object.Text("metadata", "annotations", "helm.sh/resource-policy") == "keep"
	if consequence == "" || isKept {
		return
	}
	message := fmt.Sprintf("Helm would delete %s, %s", object.ID, consequence)
	r.block(DataLoss, r.findEnablingValue(r.current, object.ID), message)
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
