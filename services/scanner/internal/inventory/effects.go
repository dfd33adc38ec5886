package inventory

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// noteSideEffects finds the values that a trial moved with its pin.
func noteSideEffects(before, after *trail, trials []trial) {
	if before.release.GetValuesDigest() == after.release.GetValuesDigest() {
		return
	}
	for path, leaf := range after.all.Leaves() {
		if leaf.Kind != yamltree.String || !strings.Contains(leaf.Value, tokenStart) || before.all.At(path) == nil {
			continue
		}
		for _, t := range trials {
			if strings.Contains(leaf.Value, t.pin.GetToken()) {
				t.pin.noteSideEffect(before, path, leaf.Value)
			}
		}
	}
}

func (p *pin) noteSideEffect(t *trail, path yamltree.Path, text string) {
	where := "spec.values." + path.String()
	if slices.Contains(p.trails, t) || slices.ContainsFunc(p.uses, func(u *use) bool { return u.trail == t }) {
		t.noteMoving(p, 0, path, text)
	} else {
		where += " of " + t.release.GetNamespace() + "/" + t.release.GetName()
		p.bystanders = append(p.bystanders, t)
	}
	if !slices.ContainsFunc(p.uses, func(u *use) bool { return u.trail == t && slices.Equal(u.Tag.Path, path) }) {
		p.AlsoSets = append(p.AlsoSets, where)
	}
}

// carriers are the kinds through which a version reaches a release.
var carriers = []flux.Kind{flux.HelmRelease, flux.HelmChart, flux.OCIRepository, flux.Kustomization, flux.ConfigMap}

func noteOtherObjects(after *flux.Fleet, trials []trial) {
	for _, cluster := range after.Clusters {
		for _, o := range cluster.Objects {
			if o.Verbatim || slices.Contains(carriers, o.ID.Kind) || !o.Any(func(leaf *yamltree.Node) bool { return strings.Contains(leaf.Value, tokenStart) }) {
				continue
			}
			for _, t := range trials {
				isOwn := slices.ContainsFunc(t.pin.uses, func(u *use) bool { return u.object.ID == o.ID })
				if !isOwn && bytes.Contains(o.JSON(), []byte(t.pin.GetToken())) {
					t.pin.AlsoSets = append(t.pin.AlsoSets, o.Text("kind")+" "+strings.ReplaceAll(o.ID.Name, t.pin.GetToken(), "VERSION"))
				}
			}
		}
	}
}
