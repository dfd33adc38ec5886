package preflight

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

var holdsData = map[string]string{
	"PersistentVolumeClaim":    "and its volume may go with it",
	"StatefulSet":              "and its pods' volumes would be left behind or deleted",
	"CustomResourceDefinition": "and with it every object of that kind",
	"Namespace":                "and with it all that is in it",
}

// checkUpgrade looks at what Helm would do to the objects that are there.
func (r *run) checkUpgrade() {
	after := r.new.final.ByID()
	// A name with something random or the revision in it is another one at every upgrade, whatever the version.
	nextTime := sync.OnceValue(func() map[manifest.ID]*manifest.Object {
		set, err := r.render(r.new, r.new.values, nextUpgrade, Candidate)
		if err == nil {
			set, err = r.postRender(r.new, set)
		}
		if err != nil {
			return after
		}
		return set.ByID()
	})
	for _, was := range r.before() {
		now := after[was.ID]
		switch consequence := holdsData[was.ID.Kind]; {
		case was.Hook != "":
		case now == nil && consequence != "" && was.ID.Group == "" && was.Text("metadata", "annotations", "helm.sh/resource-policy") != "keep":
			r.block(DataLoss, r.enabling(r.old, was.ID), fmt.Sprintf("Helm would delete %s, %s", was.ID, consequence))
		case now != nil && was != now && was.ID.Group == "":
			for _, change := range refusedChanges(was, now) {
				if nextTime()[was.ID] != nil {
					r.reportImmutable(was, now, change)
				}
			}
		}
	}
}

func (r *run) reportImmutable(was, now *manifest.Object, field path) {
	message := fmt.Sprintf("the API server would refuse to change %s of %s", strings.Join(field, "."), was.ID)
	if from, to := was.Get(field...).Pruned().Text(), now.Get(field...).Pruned().Text(); was.ID.Kind != "Secret" || field[0] == "type" {
		from, to = differingParts(from, to)
		message += fmt.Sprintf(", from %s to %s", from, to)
	}
	if r.new.GetForce() {
		r.add(Immutable, false, nil, message+"; the release forces upgrades")
		return
	}
	at := r.narrow(r.new, func(set manifest.Set, err error) bool {
		other := set.ByID()[was.ID]
		return err == nil && other != nil && !slices.ContainsFunc(refusedChanges(was, other), func(p path) bool { return slices.Equal(p, field) })
	})
	r.block(Immutable, at, message)
}

// differingParts cuts two long texts to where they begin to differ.
func differingParts(a, b string) (string, string) {
	const shown, context = 120, 30
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(s string) string {
		switch {
		case s == "":
			return "nothing"
		case max(len(a), len(b)) > shown && same > context:
			s = "…" + strings.ToValidUTF8(s[same-context:], "")
		}
		return text.Cut(s, shown)
	}
	return cut(a), cut(b)
}
